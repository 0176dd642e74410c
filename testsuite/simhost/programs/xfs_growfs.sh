# shellcheck shell=sh
# Usage: xfs_growfs FOLDER
device=$(findmnt -M "$1") && [ "$(blkid "$device")" = xfs ] && cp "$SIMHOST_ROOT$device/size" "$SIMHOST_ROOT$device/fs-size"
