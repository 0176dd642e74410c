# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: [BOOT_ID], as root.
# Reports the boot ID, and reboots if it is the given one.

[ "$boot" != unknown ] || fail "the host has no boot ID, so a reboot could not be told from none"
if [ "$boot" = "${1-}" ]; then
	# The delay lets the status line reach the worker first.
	$setsid sh -c 'sleep 1; systemctl reboot || reboot' </dev/null >/dev/null 2>&1 &
fi
say "$boot"
