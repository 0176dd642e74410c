# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR ATTEMPT await|watch|confirm
#
# With await, it waits up to five seconds for the attempt to request a confirmation that its host can still be reached.
# With watch, it also reports an attempt that has ended, and so will never request one. With confirm, it sends it.

expand "$1"
attempt=$expanded/attempts/$2 mode=$3

# ended succeeds if the attempt's guard has finished, or its supervisor is gone.
ended() {
	[ "$mode" = watch ] || return 1
	if [ -s "$attempt/exit" ] || [ -e "$attempt/confirmed" ] || [ -e "$attempt/expired" ]; then return; fi
	# An attempt that was still being sent gets the whole wait to take its lock.
	if [ ! -s "$attempt/lock" ]; then
		[ "$napped" -ge 50 ]
		return
	fi
	read -r holder booted <"$attempt/lock"
	[ "$booted" != "$boot" ] || ! alive "$holder"
}

if [ "$mode" = confirm ]; then
	mv "$attempt/unconfirmed" "$attempt/confirmed" 2>/dev/null
	say confirmed
	exit
fi
until [ -e "$attempt/unconfirmed" ] || [ "$napped" -ge 50 ] || ended; do nap; done
if [ -e "$attempt/unconfirmed" ]; then
	say requested
elif ended; then
	say ended
else
	say pending
fi
