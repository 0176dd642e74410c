# shellcheck shell=sh source=state_mark.sh disable=SC2154,SC2034
# Usage: DIR UID never|if_free|always FORMER_DIR OPEN_ATTEMPT MARK KNOWN_MARKS FORGOTTEN_UNTIL
# Claims the work directory as requested, writes the run's mark in it, and reports its owner.

expand "$1"
dir=$expanded uid=$2 claim=$3 open_attempt=$5 mark=$6 known=$7 forgotten_until=$8
umask 077
command -v tar >/dev/null 2>&1 || fail "tar is not installed; Slipway needs it to deliver task files"

# owner sets $owner to the UID in a folder's marker.
owner() {
	owner=
	[ ! -e "$1/owner" ] || read -r owner <"$1/owner" || [ -r "$1/owner" ] || exit
}

if [ -n "${4-}" ] && [ ! -e "$dir" ]; then
	expand "$4"
	owner "$expanded"
	if [ "$owner" = "$uid" ]; then
		require_known "$expanded/mark"
		mkdir -p "${dir%/*}" && mv "$expanded" "$dir" || exit
	fi
fi

owner "$dir"
if [ "$claim" = if_free ] && { [ -z "$owner" ] || [ ! -d "$dir/done" ]; }; then claim=always; fi
if [ "$claim" = always ] && [ "$owner" != "$uid" ]; then
	{ mkdir -p "$dir" && chmod 700 "$dir" && echo "$uid" >"$dir/owner"; } ||
		fail "cannot write to $dir; set ssh.work_dir to a folder that this user may write to"
	# The marks of the former owner say nothing about this state.
	[ -z "$owner" ] || rm -f "$dir/mark" "$dir/mark.next"
	owner=$uid
fi
if [ "$owner" = "$uid" ]; then
	write_mark
	# An attempt that finds this folder missing knows that the host has lost it since.
	[ "$open_attempt" = true ] || [ -d "$dir/attempts" ] || mkdir "$dir/attempts" || exit
fi
say owner "$owner"
