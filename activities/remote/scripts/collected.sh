# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR ATTEMPT DIGEST, or DIR ATTEMPT - TASK for results that were refused.
# Swaps an attempt's results for the name that the worker has stored them under.

expand "$1"
cd "$expanded/attempts/$2" || exit
echo "$3" >collected || exit
rm -rf results
[ -z "${4-}" ] || rm -f "$expanded/done/$4"
say collected
