# shellcheck shell=sh
# Usage: umount FOLDER
cd "$SIMHOST_ROOT" || exit
if grep -qxF -- "$1" run/busy; then
	echo "umount: $1: target is busy." >&2
	exit 32
fi
device=$(findmnt -o SOURCE -M "$1") && rm "./$1" && mkdir "./$1" || exit 32
grep -vxF -- "$device $1" run/mounts >run/mounts.next
mv run/mounts.next run/mounts
