# shellcheck shell=sh disable=SC1090,SC2317,SC3067 # A note calls `each`, and every `sh` in use has -O.
# Keeping the drafts of an upload that was cut, for the next attempt.
#
# An upload has a note in the journal until it is whole. That runs `each DRAFT PLACE_TO_KEEP_IT` for each draft folder.
# Whoever first learns of the cut renames the note, after which the upload cannot commit.

# Runs the note $1, under the name that it has after a cut. A power cut may have damaged it.
run_note() {
    mv -f "$1" "${1%.*}.kept" 2>/dev/null
    [ ! -f "${1%.*}.kept" ] || (. "${1%.*}.kept")
    return 0
}

set_upload_aside() {
    each() { [ ! -d "$1" ] || [ -e "$2" ] || ! stop_reader "$1" || mv "$1" "$2" 2>/dev/null; }
    if [ -f "$1" ] || [ -f "${1%.*}.kept" ]; then run_note "$1"; fi
}

# Takes the paths of notes.
drop_uploads() {
    each() { ! stop_reader "$1" || rm -rf "$1" "$2"; }
    for dropped; do
        [ ! -f "$dropped" ] || { run_note "$dropped"; rm -f "${dropped%.*}.kept"; }
    done
}

# Makes the kept folder $1 the draft folder $2. Another user may have put something else in its place.
take_up() { mv "$1" "$2" && [ ! -L "$2" ] && [ -O "$2" ]; }

# Moves what the file $2 has to the end of the file $1.
append() { [ -f "$1" ] && { [ ! -f "$2" ] || { cat "$2" >>"$1" && rm -f "$2"; }; }; }
