# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR ATTEMPT OFFSET LAST_LINES
# Says where it starts and whether the script had ended by then, and prints the log from there.

expand "$1"
attempt=$expanded/attempts/$2 offset=$3 state=running
[ ! -s "$attempt/exit" ] || state=ended
if [ ! -e "$attempt/log" ]; then
	[ -d "$attempt" ] || state=missing
	say log "$offset" "$state"
	exit
fi
if [ "$4" -gt 0 ]; then
	offset=$(($(wc -c <"$attempt/log") - $(tail -n "$4" "$attempt/log" | wc -c)))
	[ "$offset" -ge 0 ] || offset=0
fi
say log "$offset" "$state"
exec tail -c "+$((offset + 1))" "$attempt/log"
