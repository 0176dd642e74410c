# shellcheck shell=sh source=common.sh
# Usage: read, or write SIZE with the content on stdin.
# Reads or replaces the user's authorized_keys.

file=$HOME/.ssh/authorized_keys
if [ "$1" = read ]; then
	say keys
	[ ! -e "$file" ] || exec cat "$file"
	exit
fi
umask 077
mkdir -p "${file%/*}" && cat >"$file.slipway" || exit
if [ "$(($(wc -c <"$file.slipway")))" != "$2" ]; then
	rm -f "$file.slipway"
	fail "the new authorized_keys did not arrive whole"
fi
# A symbolic link stays a link, because whoever created it wants the keys to be kept in its target.
if [ -h "$file" ]; then cat "$file.slipway" >"$file" && rm -f "$file.slipway"; else mv -f "$file.slipway" "$file"; fi || exit
say written
