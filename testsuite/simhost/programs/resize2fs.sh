# shellcheck shell=sh
# Usage: resize2fs DEVICE
[ "$(blkid "$1")" = ext4 ] && cp "$SIMHOST_ROOT$1/size" "$SIMHOST_ROOT$1/fs-size"
