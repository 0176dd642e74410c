# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: TENTHS ITEM..., with the items of boot_network.sh and private=IP.
# Reports the items that the host lacks. It waits up to this many tenths of a second for the private address.

tenths=$1 missing=
shift
PATH=$PATH:/usr/sbin:/sbin
set -f

has_private_address() {
	until has_address "$1"; do
		[ "$napped" -lt "$tenths" ] || return
		nap
	done
}

# has_route RANGE fails only if the host still routes a smaller range, from before this one was extended. Any other
# host has routes of its owner's choice.
has_route() {
	outdated=
	for word in $(ip -4 route show 2>/dev/null); do
		case $word in "${1%/*}"/*) ;; *) continue ;; esac
		[ "${word#*/}" -gt "${1#*/}" ] || return 0
		outdated=yes
	done
	[ -z "$outdated" ]
}

has_gateway() {
	routes=$(ip -4 route show default 2>/dev/null) || return 0
	case $routes in *" via $1 "*) ;; *) false ;; esac
}

for item; do
	value=${item#*=}
	case $item in
	private=*) has_private_address "$value" ;;
	address=*) has_address "${value%/*}" ;;
	route=*) has_route "${value%,*}" ;;
	gateway=*) has_gateway "$value" ;;
	esac || missing="$missing $item"
done
say "missing$missing"
