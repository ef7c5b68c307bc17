# shellcheck shell=sh disable=SC2154 # The caller and choose_sum set the variables.
# Putting a large file together from what was sent and what the host had.

# Copies $3 bytes from the offset $1 of the file $from to the offset $2 of the file $to. The `dd` of the BSDs and of an
# older BusyBox counts only in blocks.
if dd iflag=skip_bytes,count_bytes oflag=seek_bytes count=0 </dev/null 2>/dev/null; then
    part() {
        dd if="$from" of="$to" bs=262144 iflag=skip_bytes,count_bytes oflag=seek_bytes conv=notrunc skip="$1" seek="$2" count="$3"
    }
else
    part() {
        {
            dd bs=1 skip="$1" seek="$2" count=0 conv=notrunc
            [ "$3" -lt 65536 ] || dd bs=65536 count=$(($3 / 65536)) conv=notrunc
            [ $(($3 % 65536)) = 0 ] || dd bs=$(($3 % 65536)) count=1 conv=notrunc
        } <"$from" 1<>"$to"
    }
fi

# Whether the sum of the input starts with $1.
has_sum() { case $($sum) in "$1"*) ;; *) return 1 ;; esac; }
