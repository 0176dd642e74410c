# shellcheck shell=sh
# Usage: blkid OPTION... DEVICE, for the type of its file system.
for device; do :; done
[ -s "$SIMHOST_ROOT$device/format" ] || exit 2
cat "$SIMHOST_ROOT$device/format"
