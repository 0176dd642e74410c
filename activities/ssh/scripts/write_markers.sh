# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR [TASK MARKER]...
# Writes completion markers, and removes those that are given as empty.

expand "$1"
shift
umask 077
mkdir -p "$expanded/done" || exit
while [ $# -gt 0 ]; do
	if [ -n "$2" ]; then echo "$2" >"$expanded/done/$1"; else rm -f "$expanded/done/$1"; fi || exit
	shift 2
done
say marked
