# shellcheck shell=sh disable=SC2154,SC3067 # open.sh sets the variables, and every `sh` in use has -O.
# Reading and writing claims. The name of one is claim.KIND.STACK.RESOURCE.INSTANCE.

# Prints the path of each claim of the kind $1, and then its lines as one. A place that is not in use now may have been before.
j_claims() {
    for j_folder in "$j_usual" "$j_fallback"; do
        j_is_trusted "$j_folder" || continue
        for j_file in "$j_folder/claim.$1".*; do
            { [ -f "$j_file" ] && [ -O "$j_file" ]; } || continue
            # One that has just been dropped is not damaged.
            j_text=
            { while read -r j_line; do j_text="$j_text $j_line"; done <"$j_file"; } 2>/dev/null || [ -e "$j_file" ] || continue
            put "$j_file$j_newline$j_text$j_newline"
        done
    done
    return 0
}

# Whether the claim in the file $1 is still there, and has the text $2.
j_claim_has() {
    while read -r j_line; do
        case $j_line in *"$2"*) return 0 ;; esac
    done <"$1"
    return 1
} 2>/dev/null

j_is_trusted() { j_is_ours "${1%/*}" && j_is_ours "$1"; }

j_newline='
'

# The file $1 gets all of the text $2, or stays as it is, even if the power fails.
j_write() {
    [ -n "$j_dir" ] || return 0
    # Unlike a shell, `cat` says why it cannot write.
    (umask 077 && { put "$2$j_newline" 2>/dev/null >"$j_dir/draft.$j_self" || put "$2$j_newline" | cat >"$j_dir/draft.$j_self"; }) || return
    sync "$j_dir/draft.$j_self" 2>/dev/null
    mv -f "$j_dir/draft.$j_self" "$j_dir/$1"
}

# Removes the files whose names match the patterns after $1, except for those that $1 lists.
j_drop() {
    j_kept=$1
    shift
    j_patterns=$*
    set --
    for j_folder in "$j_usual" "$j_fallback"; do
        j_is_trusted "$j_folder" || continue
        set -f
        for j_pattern in $j_patterns; do
            set +f
            for j_file in "$j_folder"/$j_pattern; do
                case "$j_folder: $j_kept " in "$j_dir:"*" ${j_file##*/} "*) continue ;; esac
                [ ! -e "$j_file" ] || set -- "$@" "$j_file"
            done
        done
    done
    [ $# = 0 ] || rm -f "$@"
}

# Sets $j_relations for the claim on the `delete` $1 by the instance $2, with the instances after that beside it.
j_relate() {
    j_delete=$1 j_instance=$2 j_after='' j_beside=''
    shift 2
    for j_file in "$j_dir"/claim.command.*; do
        read -r j_line j_text <"$j_file" || continue
        [ "$j_line" = "delete=$j_delete" ] || continue
        if [ "${j_file##*.}" != "$j_instance" ]; then
            j_after=$j_after,${j_file##*.}
        else
            j_beside=${j_text#* beside=} j_beside=${j_beside%% *}
        fi
    done 2>/dev/null
    for j_instance; do
        case $j_beside in *"$j_instance"*) ;; *) j_beside=$j_beside,$j_instance ;; esac
    done
    # shellcheck disable=SC2034 # The caller uses it.
    j_relations="beside=$j_beside after=$j_after"
}
