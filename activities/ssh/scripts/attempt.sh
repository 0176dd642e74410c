# shellcheck shell=sh source=conclude.sh disable=SC2154,SC1091
# Usage: DIR ATTEMPT start|follow|stop HISTORY, and to start, the work folder as a tar on stdin.
# Waits for the attempt's end, and says how it ended. Any number of these may run for one
# attempt, at once or in turn: whoever creates the lock file decides whether it ever runs.
# HISTORY tells an attempt that never took the lock from one whose folder has vanished:
#   new        nobody has tried to start it
#   seen       it has started
#   witnessed  it may have, and DIR/attempts was there before it could
#   unsure     it may have

expand "$1"
dir=$expanded attempt=$expanded/attempts/$2 mode=$3 history=$4

# seal takes the lock, if it is free, so that the script can never start.
seal() { (set -C && echo sealed >lock) 2>/dev/null; }

# supervisors prints the IDs of the attempt's supervisor and its helpers, which have its path among their arguments.
supervisors() {
	if [ ! -r /proc/self/cmdline ]; then
		ps -A -ww -o pid= -o args= | while read -r pid args; do
			case $args in *"$attempt/work."*/supervise.sh\ *) echo "$pid" ;; esac
		done
		return
	fi
	# read drops the NULs between the arguments, at which BusyBox's grep would stop.
	for process in /proc/[0-9]*; do
		args=
		IFS= read -r args <"$process/cmdline"
		case $args in *"$attempt/work."*/supervise.sh*) echo "${process##*/}" ;; esac
	done
} 2>/dev/null

# outlast waits until no supervisor runs without a lock, and sets $outlived if there was one.
outlast() {
	for pid in $(supervisors); do
		identify "$pid" || continue
		supervisor=$identity outlived=outlived
		say started
		[ "$mode" != stop ] || [ -e "$attempt/lock" ] || kill -USR1 "$pid" 2>/dev/null
		while [ ! -e "$attempt/lock" ] && alive "$supervisor"; do nap; done
	done
}

# vanished ends this script. The attempt must have been outlasted, so that nothing comes to run beside it.
vanished() {
	say outcome folder_lost 0 "${outlived-}"
	exit
}

start() {
	work=$attempt/work.$$
	# The supervisor comes last in the archive, so a cut-off upload cannot start anything.
	if ! { mkdir -m 700 "$work" && tar -xf - -C "$work" && [ -s "$work/supervise.sh" ]; }; then
		rm -rf "$work"
		[ -e lock ] || { say outcome unstartable && exit; }
		return
	fi
	$setsid sh "$work/supervise.sh" "$work" "$dir" </dev/null >/dev/null 2>&1 &
	say started
	wait $! 2>/dev/null
	[ -e lock ] || [ -e "$work" ] || vanished
	[ -e lock ] || rm -rf "$work"
}

# await returns once there is an exit marker, or else sets $lost to why there never will be.
await() {
	lost=
	until [ -s exit ]; do
		holder='' booted=''
		read -r holder booted <lock
		if [ ! -e lock ]; then
			outlast
			vanished
		elif [ "$holder" = sealed ]; then
			lost=not_started
		elif [ -z "$holder" ] && [ "$napped" -lt 20 ]; then
			nap && continue
		elif [ -n "$holder" ] && [ "$booted" != "$boot" ]; then
			lost=rebooted
		elif [ -z "$holder" ] || ! alive "$holder"; then
			# A shutdown kills the supervisor a little before it kills this.
			find_work
			if [ "$mode" != stop ] && [ "$napped" -lt "$reboot_wait" ]; then nap && continue; fi
			lost=killed
		fi
		[ -z "$lost" ] || return
		if [ "$mode" = stop ] && [ -z "${stopped-}" ]; then
			stopped=yes
			echo cancelled >stop
			kill -USR1 "${holder%@*}"
		fi
		nap
	done
}

# bury concludes an attempt whose supervisor has died, and sees to it that no retry runs beside its script.
bury() {
	if [ "$lost" = killed ] && [ -s leader ] && read -r script <leader && alive "$script"; then
		kill -KILL "-${script%@*}" || kill -KILL "${script%@*}"
	fi
	outcome=$lost code=0
	find_work || return
	[ "$lost" != rebooted ] || [ "$reboot_wait" = 0 ] || outcome=exited
	conclude "$outcome" 0
} 2>/dev/null

find_work() {
	reboot_wait=0
	for work in "$attempt"/work.*; do
		[ -s "$work/settings" ] && . "$work/settings" && return
	done
	return 1
}

if [ "$history" != new ] && [ ! -e "$attempt/lock" ]; then
	outlast
	if [ ! -e "$attempt/lock" ]; then
		[ -z "${outlived-}" ] || vanished
		[ "$history" != seen ] || vanished
		[ "$history" != witnessed ] || [ -d "$dir/attempts" ] || vanished
	fi
fi
if ! { [ -d "$attempt" ] || (umask 077 && mkdir -p "$attempt"); } || ! cd "$attempt"; then
	[ "$mode" = start ] || fail "cannot enter $attempt"
	say outcome unstartable
	exit
fi
if [ ! -e lock ] && [ "$mode" = start ]; then
	start
	[ -e lock ] || { say outcome unstartable && exit; }
elif [ -e lock ] || ! seal; then
	[ -e lock ] || fail "cannot write in $attempt"
	holder=
	read -r holder _ <lock
	[ "$holder" = sealed ] || say started
fi

await
if [ -s exit ]; then
	read -r outcome code _ <./exit
else
	[ -e lock ] || vanished
	bury
fi
if [ "$outcome $code" != "exited 0" ]; then
	judged=
	[ ! -s verdict ] || read -r judged <verdict
	say outcome "$outcome" "$code" "$judged"
	[ ! -s log ] || tail -c 4096 log
elif [ -s collected ]; then
	read -r stored <collected
	say outcome exited 0 "$stored"
elif [ -d results ]; then
	say outcome exited 0 results
	tar -cf - -C results .
else
	say outcome exited 0
fi
