# shellcheck shell=sh source=common.sh disable=SC2154,SC1091,SC2016
# Usage: WORK DIR, in the attempt's folder and detached from any session.
# Takes the attempt's lock, runs the script, enforces its timeout and writes its exit marker.

work=$1 dir=$2
. "$work/settings"

trap : USR1
identify $$
set -C
if ! echo "$identity $boot" >lock; then
	rm -rf "$work"
	exit
fi
set +C

# record writes the exit marker. The work folder of a failed attempt stays, for a look.
record() {
	if [ "$1 $2" = "exited 0" ]; then
		[ -d "$dir/done" ] || mkdir -m 700 "$dir/done"
		echo "$completion" >"$dir/done/$task"
		rm -rf "$work"
	else
		rm -rf "$work/env" "$work/secret-outputs"
	fi
	echo "$1 $2 $boot" >./exit
}

# leave takes the watchdog along. With setsid, this group holds nothing else.
leave() {
	[ -z "$setsid" ] || kill -KILL 0
	kill "$watchdog"
	exit
}

# halt gives the script's process group five seconds to end, then kills it. Without setsid the
# group is this one, so the marker has to be written first.
halt() {
	trap : USR1
	reason=cancelled group=-$script
	[ ! -s stop ] || read -r reason <stop
	[ -n "$setsid" ] || group=0
	kill -TERM "$group" || kill -TERM "$script"
	while [ "$napped" -lt 50 ] && kill -0 "$group"; do nap; done
	[ -n "$setsid" ] || record "$reason" 0
	kill -KILL "$group"
	record "$reason" 0
	leave
}

trap 'interrupted=yes' TERM
$setsid sh -c 'cd "$1/files" && . "$1/env"' slipway "$work" </dev/null >>log 2>&1 &
script=$!
if identify "$script"; then echo "$identity" >leader; fi
(sleep "$timeout" && [ ! -e exit ] && { echo timeout >stop; kill -USR1 $$; }) &
watchdog=$!

trap halt USR1
[ ! -e stop ] || halt
interrupted=yes
while [ -n "$interrupted" ]; do
	interrupted=
	wait "$script"
	code=$?
done
trap : USR1
record exited "$code"
leave
