# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR ATTEMPT DIGEST, or DIR ATTEMPT - [TASK [MARKER]] for results that were rejected.
# Replaces an attempt's results with the digest under which the worker has stored them.
# With TASK, it also sets that task's completion marker to MARKER, or removes it if there is no MARKER.

expand "$1"
cd "$expanded/attempts/$2" || exit
echo "$3" >collected || exit
rm -rf results
if [ -n "${5-}" ]; then
	[ ! -e "$expanded/done/$4" ] || echo "$5" >"$expanded/done/$4"
elif [ -n "${4-}" ]; then
	rm -f "$expanded/done/$4"
fi
say collected
