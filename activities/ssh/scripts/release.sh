# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR UID
# Removes the work directory, if this cluster owns it.

expand "$1"
owner=
[ ! -e "$expanded/owner" ] || read -r owner <"$expanded/owner"
if [ "$owner" = "$2" ]; then
	rm -rf "$expanded" || exit
	rmdir "${expanded%/*}" 2>/dev/null
fi
say released
