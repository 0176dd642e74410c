# shellcheck shell=sh source=secrets.sh disable=SC2154,SC2034
# Usage: DIR ATTEMPT OFFSET LAST_LINES
# Prints the attempt's log from OFFSET, or its last lines if LAST_LINES is above zero. The status line has the offset
# at which the output starts, and whether the script had ended by then.

expand "$1"
attempt=$expanded/attempts/$2 offset=$3 state=running
[ ! -s "$attempt/exit" ] || state=ended
if [ ! -e "$attempt/log" ]; then
	[ -d "$attempt" ] || state=missing
	say log "$offset" "$state"
	exit
fi
# An attempt that ends masks its log and then removes the masks, so those must be read before the log is opened.
secrets=
if [ "$state" = running ]; then
	for work in "$attempt"/work.*; do load_secrets; done
fi
if [ -n "$secrets" ]; then
	shown() { mask whole-lines <"$attempt/log" | "$@"; }
else
	shown() { "$@" <"$attempt/log"; }
fi
if [ "$4" -gt 0 ]; then
	offset=$(($(shown wc -c) - $(shown tail -n "$4" | wc -c)))
	[ "$offset" -ge 0 ] || offset=0
fi
say log "$offset" "$state"
shown tail -c "+$((offset + 1))"
