# shellcheck shell=sh source=conclude.sh disable=SC2154,SC1091
# Usage: DIR ATTEMPT start|follow|stop HISTORY. For start, stdin has the work folder as a tar.
#
# Waits until the attempt has ended, and reports its outcome. This script may run any number of times for one attempt,
# even concurrently: whoever creates the lock file decides whether the task's script ever runs.
#
# The attempt's folder has these files, which are a stored format:
#   lock       the supervisor's identity and the boot ID, or "sealed" if the script must never start
#   leader     the identity of the script, which leads its process group
#   stop       why the supervisor is to end the script: cancelled or timeout
#   log        what the script has printed
#   verdict    which check has failed and how the rollback ended, or the content of the marker that refused an install
#   exit       the exit marker: the outcome, the exit code and the boot ID
#   results    the outputs and fetched files, until a worker has stored them
#   collected  the digest under which they are stored, or - if they were rejected
#
# Without a lock file, HISTORY tells an attempt that never started from one whose folder was lost:
#   new       Nobody has tried to start it.
#   seen      It is known to have started.
#   prepared  It may have started, and DIR/attempts existed before it could.
#   unknown   It may have started.

expand "$1"
dir=$expanded attempt=$expanded/attempts/$2 mode=$3 history=$4

# close_lock takes the lock, if it is free, so that the script can never start.
close_lock() { (set -C && echo sealed >lock) 2>/dev/null; }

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

# await_orphans waits for any supervisor that still runs although its lock file is gone. It sets $outlived if there
# was one.
await_orphans() {
	for pid in $(supervisors); do
		identify "$pid" || continue
		supervisor=$identity outlived=outlived
		say started
		[ "$mode" != stop ] || [ -e "$attempt/lock" ] || kill -USR1 "$pid" 2>/dev/null
		while [ ! -e "$attempt/lock" ] && alive "$supervisor"; do nap; done
	done
}

# report_folder_lost ends this script. await_orphans must have run first, so that no later attempt runs beside this one.
report_folder_lost() {
	say outcome folder_lost 0 "${outlived-}"
	exit
}

# start unpacks the work folder, starts the supervisor and waits for it.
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
	[ -e lock ] || [ -e "$work" ] || report_folder_lost
	[ -e lock ] || rm -rf "$work"
}

# await returns once there is an exit marker, or else sets $lost to why there never will be.
await() {
	lost=
	until [ -s exit ]; do
		holder='' booted=''
		read -r holder booted <lock
		if [ ! -e lock ]; then
			await_orphans
			report_folder_lost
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

# conclude_lost concludes an attempt whose supervisor has died, and kills its script so that no retry runs beside it.
conclude_lost() {
	if [ "$lost" = killed ] && [ -s leader ] && read -r script <leader && alive "$script"; then
		kill -KILL "-${script%@*}" || kill -KILL "${script%@*}"
	fi
	outcome=$lost code=0
	find_work || return
	[ "$lost" != rebooted ] || [ "$reboot_wait" = 0 ] || outcome=exited
	conclude "$outcome" 0
} 2>/dev/null

# find_work sets $work to the work folder, and loads its settings. It fails if there is none.
find_work() {
	reboot_wait=0
	for work in "$attempt"/work.*; do
		[ -s "$work/settings" ] && . "$work/settings" && return
	done
	return 1
}

if [ "$history" != new ] && [ ! -e "$attempt/lock" ]; then
	await_orphans
	if [ ! -e "$attempt/lock" ]; then
		[ -z "${outlived-}" ] || report_folder_lost
		[ "$history" != seen ] || report_folder_lost
		[ "$history" != prepared ] || [ -d "$dir/attempts" ] || report_folder_lost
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
elif [ -e lock ] || ! close_lock; then
	[ -e lock ] || fail "cannot write in $attempt"
	holder=
	read -r holder _ <lock
	[ "$holder" = sealed ] || say started
fi

await
if [ -s exit ]; then
	read -r outcome code _ <./exit
else
	[ -e lock ] || report_folder_lost
	conclude_lost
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
