# shellcheck shell=sh
# Usage: findmnt [-n] [-b] [-o SOURCE|SIZE] [-S DEVICE] [-M FOLDER]
column=SOURCE source='' target=''
while getopts nbo:S:M: option; do
	case $option in
	o) column=$OPTARG ;;
	S) source=$OPTARG ;;
	M) target=$OPTARG ;;
	n | b) ;;
	*) exit 1 ;;
	esac
done
while read -r device folder; do
	if [ "${source:-$device}" != "$device" ] || [ "${target:-$folder}" != "$folder" ]; then continue; fi
	if [ "$column" = SIZE ]; then cat "$SIMHOST_ROOT$device/fs-size"; else printf '%s\n' "$device"; fi
	exit
done <"$SIMHOST_ROOT/run/mounts"
exit 1
