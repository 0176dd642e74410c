# shellcheck shell=sh disable=SC2034
# Precedes every other script here. They keep to POSIX sh, and to built-ins where they can,
# because every process is paid for on each attempt.

# say answers the worker. The prefix tells answers from whatever a login script prints.
say() { printf '\nslipway: %s\n' "$*"; }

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

# identify sets $identity to what tells a live process from any other that has had its ID.
# It fails if there is no such process.
identify() {
	if [ ! -r /proc/self/stat ]; then
		identity=$1
		kill -0 "$1" 2>/dev/null
		return
	fi
	{ read -r process <"/proc/$1/stat"; } 2>/dev/null || return 1
	# shellcheck disable=SC2086 # Splitting is the point.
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
