# shellcheck shell=sh
while [ "${1#-}" != "$1" ]; do shift; done
exec "$@"
