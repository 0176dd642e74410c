# shellcheck shell=sh
while [ "$1" != -f ]; do shift; done
cp "$SIMHOST_ROOT/run/spare" "$2" && cp "$SIMHOST_ROOT/run/spare.pub" "$2.pub"
