# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR ATTEMPT DIGEST, or DIR ATTEMPT - TASK [MARKER] for results that were refused.
# Swaps an attempt's results for the name that the worker has stored them under.
# After a refusal the task's completion marker is replaced, or else removed.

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
