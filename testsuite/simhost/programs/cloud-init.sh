# shellcheck shell=sh
if [ "$1" = clean ]; then exec rm -rf "$SIMHOST_ROOT/var/lib/cloud/instance"; fi
read -r state <"$SIMHOST_ROOT/run/cloud-init"
echo "status: $state"
[ "$state" != error ]
