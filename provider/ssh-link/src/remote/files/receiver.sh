# shellcheck shell=sh
# Saying what this host has for an upload. Where there is no old list of chunks, these start no program.

print_programs() { for name; do ! has "$name" || printf ' %s' "$name"; done; }

print_names() { for file; do [ ! -f "$file" ] || printf ' %s' "${file##*/}"; done; }

# $1 has the hashes of the large files that are wanted. If there are any, this prints each other list, after a line
# with its name and its size.
print_old_lists() {
    known=$1
    shift
    [ -z "$known" ] || for list; do
        case $known in *"${list##*.}"*) continue ;; esac
        known="$known ${list##*.}"
        [ ! -r "$list" ] || { printf '%s ' "${list##*/}" && wc -c <"$list" && cat "$list"; }
    done
}
