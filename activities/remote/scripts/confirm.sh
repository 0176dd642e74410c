# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR ATTEMPT await|confirm
# Waits until an attempt wants to hear that its host can still be reached, or tells it so.

expand "$1"
attempt=$expanded/attempts/$2

if [ "$3" = confirm ]; then
	mv "$attempt/unconfirmed" "$attempt/confirmed" 2>/dev/null
	say told
	exit
fi
until [ -e "$attempt/unconfirmed" ] || [ "$napped" -ge 50 ]; do nap; done
if [ -e "$attempt/unconfirmed" ]; then say wanted; else say later; fi
