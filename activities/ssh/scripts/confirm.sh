# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR ATTEMPT await|watch|confirm
# Waits until an attempt wants to hear that its host can still be reached, or tells it so.
# With watch, it also says when the attempt will never want that.

expand "$1"
attempt=$expanded/attempts/$2 mode=$3

# over succeeds if the attempt has been judged, or its supervisor is gone.
over() {
	[ "$mode" = watch ] || return 1
	if [ -s "$attempt/exit" ] || [ -e "$attempt/confirmed" ] || [ -e "$attempt/expired" ]; then return; fi
	# An attempt that was being sent has had its time to take the lock.
	if [ ! -s "$attempt/lock" ]; then
		[ "$napped" -ge 50 ]
		return
	fi
	read -r holder booted <"$attempt/lock"
	[ "$booted" != "$boot" ] || ! alive "$holder"
}

if [ "$mode" = confirm ]; then
	mv "$attempt/unconfirmed" "$attempt/confirmed" 2>/dev/null
	say told
	exit
fi
until [ -e "$attempt/unconfirmed" ] || [ "$napped" -ge 50 ] || over; do nap; done
if [ -e "$attempt/unconfirmed" ]; then
	say wanted
elif over; then
	say over
else
	say later
fi
