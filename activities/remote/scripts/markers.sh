# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR
# Says whether the folder is claimed, then lists the tasks that have started, and the completion markers.

expand "$1"
if [ ! -e "$expanded" ]; then
	say free
	exit
fi
cd "$expanded" || exit
if [ -s owner ]; then say claimed; else say free; fi
for started in attempts/*; do
	[ ! -d "$started" ] || echo "${started#*/}"
done
for marker in done/*; do
	[ ! -f "$marker" ] || { line=$(cat "$marker") && echo "${marker#*/} $line"; } || exit
done
echo .
