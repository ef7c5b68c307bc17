# shellcheck shell=sh disable=SC2154 # The caller and choose_sum set the variables.
# Putting a large file together from what was sent and what the host had.

# Prints the $3 bytes of the file $1 that start at $2. The `dd` of the BSDs and of an older BusyBox counts only in blocks.
if dd iflag=skip_bytes,count_bytes count=0 </dev/null 2>/dev/null; then
    part() { dd if="$1" bs=65536 iflag=skip_bytes,count_bytes skip="$2" count="$3"; }
else
    part() {
        {
            dd bs=1 skip="$2" count=0
            [ "$3" -lt 65536 ] || dd bs=65536 count=$(($3 / 65536))
            [ $(($3 % 65536)) = 0 ] || dd bs=$(($3 % 65536)) count=1
        } <"$1"
    }
fi

old() { part "$old_file" "$@"; }
new() { part "$new_parts" "$@"; }

# Whether the sum of the input starts with $1.
has_sum() { case $($sum) in "$1"*) ;; *) return 1 ;; esac; }

# Writes the output of the function `parts` to the file $1, and fails unless that has the size $2 and the sum $3.
rebuild() {
    [ -f "$old_file" ] || return
    # shellcheck disable=SC2046 # Some kinds of `wc` put spaces before the number.
    parts 2>/dev/null | tee "$1" | has_sum "$3" && [ $(wc -c <"$1") = "$2" ] && rm -f "$new_parts"
}
