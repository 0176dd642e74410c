# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: DIR [upload], and to upload, a tar on stdin.
# Checks that tasks could run on this host. It writes nothing except the upload.

expand "$1"
command -v tar >/dev/null 2>&1 || fail "tar is not installed; Slipway needs it to deliver task files"
nearest=$expanded
while [ -n "$nearest" ] && [ ! -e "$nearest" ]; do nearest=${nearest%/*}; done
[ -w "${nearest:-/}" ] || fail "cannot write to $expanded; set ssh.work_dir to a folder that this user may write to, or ssh.sudo"
if [ -n "${2-}" ]; then
	rm -rf "$expanded/check" && (umask 077 && mkdir -p "$expanded/check") && tar -xf - -C "$expanded/check" || exit
fi
say inspected
