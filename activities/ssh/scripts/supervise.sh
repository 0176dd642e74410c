# shellcheck shell=sh source=guard.sh disable=SC2154,SC1091,SC2016
# Usage: WORK DIR, in the attempt's folder and detached from any session.
# Takes the attempt's lock, runs the script, enforces its timeout and writes its exit marker.

# shellcheck disable=SC2034 # conclude uses it.
work=$1 dir=$2
. "$work/settings"

trap : USR1
identify $$
set -C
if ! echo "$identity $boot" >lock; then
	# If nobody has the lock, the work folder stays, to show that nothing has run.
	[ ! -e lock ] || rm -rf "$work"
	exit
fi
set +C

# refuse OUTCOME ends the attempt before its script, and leaves the task's marker as it is.
refuse() {
	rm -rf "$work"
	echo "$1 0 $boot" >./exit
	exit
}

# refuse_if_busy keeps the script from running beside an earlier attempt that the ledger has lost track of.
refuse_if_busy() {
	own=$identity
	for other in ../*; do
		[ ! -s "$other/exit" ] || continue
		read -r holder booted <"$other/lock" || continue
		[ "$holder" = "$own" ] || [ "$booted" != "$boot" ] || ! alive "$holder" || refuse busy
	done
}

# refuse_if_installed keeps an install from running if the task has a completion marker.
refuse_if_installed() {
	format='' content=''
	read -r format _ content <"$dir/done/$task"
	[ "$format" = v1 ] && [ -n "$content" ] || return 0
	echo "$content" >verdict
	refuse installed
}

# adopt_marker moves a marker from another spelling of the task's name, or else from its former name.
adopt_marker() {
	for marker in "$dir"/done/$spellings; do
		[ ! -f "$marker" ] || [ "$marker" = "$dir/done/$task" ] || mv -f "$marker" "$dir/done/$task"
	done
	for marker in "$dir"/done/$former; do
		[ ! -f "$marker" ] || [ -e "$dir/done/$task" ] || mv "$marker" "$dir/done/$task"
	done
}

# finish exits, and kills the watchdog. With setsid, this process group holds nothing else.
finish() {
	[ -z "$setsid" ] || kill -KILL 0
	kill "$watchdog"
	exit
}

# stop_script gives the script's process group five seconds to end, then kills it. Without setsid the
# group is this one, so the marker has to be written first.
stop_script() {
	trap : USR1
	reason=cancelled group=-$script
	[ ! -s stop ] || read -r reason <stop
	[ -n "$setsid" ] || group=0
	kill -TERM "$group" || kill -TERM "$script"
	while [ "$napped" -lt 50 ] && kill -0 "$group"; do nap; done
	[ -z "$setsid" ] || kill -KILL "$group"
	code=1
	[ "$reason" != timeout ] || [ -z "$guarded" ] || guard
	conclude "$reason" 0
	[ -n "$setsid" ] || kill -KILL 0
	finish
}

# await_reboot keeps the attempt open until the host goes down, so that no other task starts
# into the shutdown. Whoever looks at the attempt after the boot concludes it.
await_reboot() {
	[ "$reboot_wait" -gt 0 ] && [ ! -e "$work/no-reboot" ] || return 0
	[ "$code" = 0 ] || [ "$code" -gt 128 ] || return 0
	sync
	while [ "$napped" -lt "$reboot_wait" ] && [ ! -e stop ]; do nap; done
	[ "$code" = 0 ] || return 0
	echo "slipway: the task has reboot: true, but the host did not reboot; where none is needed, create \$SLIPWAY_NO_REBOOT" >>log
	conclude not_rebooted 0
	finish
}

refuse_if_busy
adopt_marker
[ "$on_start" != check ] || refuse_if_installed
# Until a change has succeeded, the marker must name no version.
[ "$on_start" != spoil ] || [ ! -e "$dir/done/$task" ] || echo "$incomplete" >"$dir/done/$task"
[ -z "$inputs" ] || printf '%s\n' "$inputs" >./inputs

trap 'interrupted=yes' TERM
launch
(sleep "$timeout" && [ ! -e exit ] && { echo timeout >stop; kill -USR1 $$; }) &
watchdog=$!

trap stop_script USR1
[ ! -e stop ] || stop_script
await_exit
trap : USR1
[ -z "$guarded" ] || guard
await_reboot
conclude exited "$code"
finish
