# shellcheck shell=sh

# has_address IP succeeds if an interface has this address, or if the host has no means to tell. It needs no root.
has_address() (
	PATH=$PATH:/usr/sbin:/sbin
	if held=$(ip -o address show 2>/dev/null); then
		case $held in *" $1/"* | *" $1 peer "*) exit 0 ;; *) exit 1 ;; esac
	fi
	# This table has only IPv4. Each address is followed by its routes.
	case $1 in *:*) exit 0 ;; esac
	[ -r /proc/net/fib_trie ] || exit 0
	while read -r first second third; do
		[ "$first" != '|--' ] || held=$second
		[ "$held $third" != "$1 LOCAL" ] || exit 0
	done </proc/net/fib_trie
	exit 1
)
