# shellcheck shell=sh disable=SC2034
# These functions precede every script that shell.NewScript builds. The scripts keep to POSIX sh. They prefer built-ins,
# because each process that they start adds to the time of every attempt.

# say prints a status line for the worker. The prefix tells it from whatever a login script prints.
say() { printf '\nslipway: %s\n' "$*"; }

# fail ends the script with a message, which the worker reports as a permanent error.
fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

# expand sets $expanded to a path, with a leading ~/ resolved.
expand() {
	case $1 in
	\~/*) expanded=$HOME/${1#??} ;;
	*) expanded=$1 ;;
	esac
}

# identify PID sets $identity to PID@START_TIME, which tells the process from any other that has had the same ID.
# It fails if there is no such process.
identify() {
	if [ ! -r /proc/self/stat ]; then
		identity=$1
		kill -0 "$1" 2>/dev/null
		return
	fi
	{ read -r process <"/proc/$1/stat"; } 2>/dev/null || return 1
	# shellcheck disable=SC2086 # The fields are meant to be split.
	set -- "$1" ${process##*) }
	identity=$1@${21}
	[ "$2" != Z ]
}

# alive succeeds if the process with this identity still runs.
alive() { identify "${1%@*}" && [ "$identity" = "$1" ]; }

# nap sleeps briefly, and adds the tenths of a second to $napped.
napped=0
nap() {
	if sleep 0.1 2>/dev/null; then
		napped=$((napped + 1))
	else
		sleep 1
		napped=$((napped + 10))
	fi
}

boot=unknown
[ ! -r /proc/sys/kernel/random/boot_id ] || read -r boot </proc/sys/kernel/random/boot_id

setsid=
if command -v setsid >/dev/null 2>&1; then setsid=setsid; fi
