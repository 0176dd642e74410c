# shellcheck shell=sh source=common.sh disable=SC2154,SC2094
# Usage: DIR
# Reports the work directory's owner and its last mark. It then lists the tasks that have started, and the completion
# markers. The list ends with a dot.
# After a marker comes "/ TASK ATTEMPT LINE" if its attempt has an inputs file.

expand "$1"
if [ ! -e "$expanded" ]; then
	say free
	exit
fi
cd "$expanded" || exit
if [ -s owner ]; then
	owner='' mark=''
	read -r owner <owner
	[ ! -e mark ] || read -r mark <mark
	say claimed "$owner" "$mark"
else
	say free
fi
for started in attempts/*; do
	[ ! -d "$started" ] || echo "${started#*/}"
done
for marker in done/*; do
	[ ! -f "$marker" ] || {
		[ -r "$marker" ] || fail "cannot read $expanded/$marker"
		line=
		read -r line <"$marker"
		echo "${marker#*/} $line"
		attempt=${line#* } inputs=
		attempt=${attempt%% *}
		[ ! -f "attempts/$attempt/inputs" ] || read -r inputs <"attempts/$attempt/inputs"
		[ -z "$inputs" ] || printf '/ %s %s %s\n' "${marker#*/}" "$attempt" "$inputs"
	}
done
echo .
