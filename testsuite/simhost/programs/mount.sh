# shellcheck shell=sh
# Usage: mount -a, or mount -t FORMAT -o OPTIONS DEVICE FOLDER.
if [ "$*" = -a ]; then
	grep '^/dev/' "$SIMHOST_ROOT/etc/fstab" | while read -r device folder format options _; do
		"$0" -t "$format" -o "$options" "$device" "$(printf '%s\n' "$folder" | sed 's/\\040/ /g')"
	done
	exit
fi
if [ $# != 6 ] || [ "$(blkid "$5")" != "$2" ]; then
	echo "mount: wrong fs type, bad option or missing device" >&2
	exit 32
fi
folder=$SIMHOST_ROOT/$6
case $4 in *X-mount.mkdir*) mkdir -p "$folder" ;; esac
rmdir "$folder" && ln -s "$(readlink "$SIMHOST_ROOT$5")/data" "$folder" && printf '%s %s\n' "$5" "$6" >>"$SIMHOST_ROOT/run/mounts"
