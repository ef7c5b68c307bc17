# shellcheck shell=sh disable=SC2154,SC1090,SC2317,SC3067 # A note calls `each`, and every `sh` in use has -O.
# Keeping the drafts of an upload that was cut, for the next attempt.
#
# An upload has a note in the journal until it is whole. For each draft folder, that runs `each DRAFT PLACE_TO_KEEP_IT`.
# Whoever first learns of the cut renames the note, so that a script which gets the rest of its input late commits nothing.

# $1 is the path of the note.
set_upload_aside() {
    mv -f "$1" "${1%.*}.kept"
    each() { [ ! -d "$1" ] || [ -e "$2" ] || mv "$1" "$2"; }
    [ ! -f "${1%.*}.kept" ] || . "${1%.*}.kept"
    return 0
} 2>/dev/null

# Takes the paths of notes.
drop_uploads() {
    each() { rm -rf "$1" "$2"; }
    for dropped; do
        [ ! -f "$dropped" ] || { . "$dropped"; rm -f "$dropped"; }
    done
}

# Makes the kept folder $1 the draft folder $2. Another user may have put something else in its place.
take_up() { mv "$1" "$2" && [ ! -L "$2" ] && [ -O "$2" ]; }

# Moves what the file $2 has to the end of the file $1.
append() { [ -f "$1" ] && { [ ! -f "$2" ] || { cat "$2" >>"$1" && rm -f "$2"; }; }; }
