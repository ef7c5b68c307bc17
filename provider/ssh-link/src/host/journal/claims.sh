# shellcheck shell=sh disable=SC2154,SC3067 # open.sh sets the variables, and every `sh` in use has -O.
# Reading and writing claims. The name of one is claim.KIND.STACK.RESOURCE.INSTANCE.

# Prints the path of each claim of the kind $1, and then its lines as one. A place that is not in use now may have been before.
j_claims() {
    for j_folder in "$j_usual" "$j_fallback"; do
        j_is_ours "${j_folder%/*}" && j_is_ours "$j_folder" || continue
        for j_file in "$j_folder/claim.$1".*; do
            [ -f "$j_file" ] && [ -O "$j_file" ] || continue
            # One that has just been dropped is not damaged.
            j_text=
            { while read -r j_line; do j_text="$j_text $j_line"; done <"$j_file"; } 2>/dev/null || [ -e "$j_file" ] || continue
            put "$j_file$j_newline$j_text$j_newline"
        done
    done
    return 0
}

j_newline='
'

# The file $1 gets all of the text $2, or stays as it is.
j_write() {
    [ -n "$j_dir" ] || return 0
    (umask 077 && put "$2$j_newline" >"$j_dir/draft.$j_self") && mv -f "$j_dir/draft.$j_self" "$j_dir/$1"
}

# Removes the claims and their details whose names match the patterns, except for those that $j_kept lists.
j_drop() {
    j_patterns=$*
    set --
    for j_folder in "$j_usual" "$j_fallback"; do
        j_is_ours "${j_folder%/*}" && j_is_ours "$j_folder" && cd "$j_folder" || continue
        # shellcheck disable=SC2086 # They are patterns.
        for j_file in $j_patterns; do
            case "$j_folder: $j_kept " in "$j_dir:"*" $j_file "*) continue ;; esac
            [ ! -e "$j_file" ] || set -- "$@" "$j_folder/$j_file"
        done
    done
    [ $# = 0 ] || rm -f "$@"
}
