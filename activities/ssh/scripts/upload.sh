# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: open|fill|close DEST SHA256 MODE USER
# open reports "current" if DEST already has the checksum. Otherwise it creates an empty temporary file that USER can
# write, and prints its path.
# fill writes that file from stdin. close verifies its checksum, and renames it to DEST.

expand "$2"
dest=$expanded part=$expanded.slipway-part

# matches succeeds if the file has the wanted checksum.
matches() {
	sum=$({ sha256sum || shasum -a 256 || openssl dgst -sha256 -r; } <"$1" 2>/dev/null) || fail "uploads need sha256sum, shasum or openssl on the host"
	[ "${sum%% *}" = "$2" ]
}

case $1 in
open)
	[ ! -d "$dest" ] || fail "$dest is a folder; dest is the whole path of the file"
	if [ -f "$dest" ] && matches "$dest" "$3"; then
		chmod "$4" "$dest" && say current
		exit
	fi
	mkdir -p "${dest%/*}/" && rm -f "$part" && (umask 077 && set -C && : >"$part") || exit
	[ -z "$5" ] || chown -h "$5" "$part" || exit
	say part
	printf %s "$part"
	;;
fill)
	cat >"$part" && say filled
	;;
close)
	[ -z "$5" ] || chown -h 0:0 "$part" || exit
	if ! matches "$part" "$3"; then
		rm -f "$part"
		fail "the checksum of $dest is wrong on arrival; did the file change while it was sent?"
	fi
	chmod "$4" "$part" && mv -f "$part" "$dest" && say placed
	;;
esac
