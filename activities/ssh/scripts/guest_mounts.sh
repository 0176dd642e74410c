# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: ETC_DIR, as root, with Slipway's lines of fstab on stdin.
# Makes those the only lines of Slipway's, mounts them and grows their file systems. It never formats.

root=${1%/etc/} fstab=${1}fstab result=unchanged newline='
'
tag='^[^#].*,x-slipway[[:space:]]'
wanted=$(cat)
[ "${wanted%\# end}" != "$wanted" ] || exit 0
wanted=${wanted%\# end}
ours=
[ ! -e "$fstab" ] || ours=$(sed -n "/$tag/p" "$fstab") || exit

# each calls a function for each line of fstab in a text, with the line's parts in variables.
each() {
	while IFS= read -r line <&3; do
		[ -n "$line" ] || continue
		read -r device escaped format options _ <<-EOF
			$line
		EOF
		folder=$(printf '%s\n' "$escaped" | sed 's/\\040/ /g')
		"$1" </dev/null 3<&-
	done 3<<-EOF
		$2
	EOF
}

is_among() { printf '%s\n' "$1" | grep -qxF -- "$line"; }
mounted() { findmnt -n "$@" -M "$folder" >/dev/null; }

# save puts $ours in the place of Slipway's lines.
save() {
	file=$(readlink -f "$fstab") || exit
	[ -e "$file" ] || (umask 022 && : >"$file") || exit
	{
		cp -p "$file" "$file.slipway" && awk -v tag="${tag%\[\[*}[ \t]" '$0 !~ tag' "$file" >"$file.slipway" &&
			printf '%s\n' "$ours" | sed '/^$/d' >>"$file.slipway" && sync "$file.slipway" && mv -f "$file.slipway" "$file"
	} || fail "cannot write /etc/fstab"
	# Without this, systemd would go on using the old lines.
	systemctl daemon-reload >/dev/null 2>&1
	result=changed
}

check_device() {
	while [ ! -e "$root$device" ]; do
		if [ "$napped" -ge 50 ]; then
			say waiting "$device"
			exit
		fi
		nap
	done
	found=$(blkid -p -o value -s TYPE "$device")
	[ "$found" = "$format" ] ||
		fail "the volume for $folder ($device) holds ${found:-no file system}, not $format, and Slipway never formats a volume that exists; correct its format in the spec, or format it by hand"
}

unmount_if_unwanted() {
	! is_among "$wanted" || return 0
	# A volume that has been detached is still mounted, under a name that is gone.
	if mounted -S "$device" || { [ ! -e "$root$device" ] && mounted; }; then
		said=$(umount "$folder" 2>&1) || fail "cannot unmount $folder ($said); stop what uses it, and apply again"
	fi
	ours=$(printf '%s\n' "$ours" | grep -vxF -- "$line")
	save
}

mount_and_grow() {
	if [ -e "$fstab" ] && sed "/$tag/d" "$fstab" | folder=$escaped awk '$1 !~ /^#/ && ($2 == ENVIRON["folder"] || $2 == ENVIRON["folder"] "/") { found = 1 } END { exit !found }'; then
		fail "/etc/fstab has a line for $folder that is not Slipway's; remove it, or mount the volume elsewhere"
	fi
	if ! mounted -S "$device"; then
		! mounted || fail "something else is mounted at $folder; unmount it, or mount the volume elsewhere"
		[ ! -e "$root$folder" ] || [ -z "$(ls -A "$root$folder/" 2>&1)" ] ||
			fail "$folder holds files, which the volume would hide; move them away, or mount the volume elsewhere"
		said=$(mount -t "$format" -o "$options" "$device" "$folder" 2>&1) || fail "cannot mount $device at $folder: $said"
		result=changed
	fi
	if ! is_among "$ours"; then
		ours=$ours$newline$line
		save
	fi
	# Both programs do nothing if the file system fills the device.
	before=$(findmnt -n -b -o SIZE -M "$folder")
	if [ "$format" = xfs ]; then said=$(xfs_growfs "$folder" 2>&1); else said=$(resize2fs "$device" 2>&1); fi ||
		fail "cannot grow the file system at $folder: $said"
	[ "$before" = "$(findmnt -n -b -o SIZE -M "$folder")" ] || result=changed
}

each check_device "$wanted"
each unmount_if_unwanted "$(printf '%s\n' "$ours" | LC_ALL=C sort -r -k 2)"
each mount_and_grow "$wanted"
say "$result"
