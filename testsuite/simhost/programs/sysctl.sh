# shellcheck shell=sh
case $* in
"-n net.ipv4.ip_forward") cat "$SIMHOST_ROOT/run/ip_forward" ;;
"-qw net.ipv4.ip_forward="[01]) echo "${2#*=}" >"$SIMHOST_ROOT/run/ip_forward" ;;
*) exit 1 ;;
esac
