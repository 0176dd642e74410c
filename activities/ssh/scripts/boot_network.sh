# shellcheck shell=sh
# Slipway keeps this script in /etc/slipway, and slipway-network.service runs it at boot.
# Usage: add|remove ITEM..., where an item is address=IP/BITS, nat=RANGE or gateway=IP.
# It prints a line for each change, and exits with 75 if the private network is not up yet.

etc=${0%/slipway/*} verb=$1
shift

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

change() {
	"$@" >/dev/null || fail "this failed: $*"
	echo "$*"
}

# public sets $public to the interface of the default route, in the given family if there is one.
public() {
	public=$({ ip "$1" route show default && ip -4 route show default && ip -6 route show default; } | sed -n 's/.* dev \([^ ]*\).*/\1/p' | head -n 1)
	[ -n "$public" ] || fail "the server has no default route, so its public interface is unknown"
}

address() {
	holder=$(ip -o address show to "$1" | awk '{ print $2; exit }')
	case $verb,$holder,$1 in
	# A deprecated address answers, but is not chosen for outgoing connections.
	add,,*:*) public -6 && change ip address add "$1" dev "$public" nodad preferred_lft 0 ;;
	add,,*) public -4 && change ip address add "$1" dev "$public" ;;
	add,* | remove,,*) ;;
	*) change ip address del "$1" dev "$holder" ;;
	esac
}

# rule adds or removes a rule of iptables: TABLE CHAIN MATCH...
rule() {
	table=$1
	shift
	set -- "$@" -m comment --comment slipway
	if iptables -w -t "$table" -C "$@" 2>/dev/null; then
		[ "$verb" = add ] || change iptables -w -t "$table" -D "$@"
	else
		[ "$verb" = remove ] || change iptables -w -t "$table" -A "$@"
	fi
}

nat() {
	if [ "$verb" = add ]; then
		public -4
	else
		# Neither the default route nor the programs at hand need be what they were.
		public=$({ iptables -w -t nat -S; iptables -w -t filter -S; } 2>/dev/null | sed -n 's/.* -[io] \([^ ]*\) .*--comment slipway.*/\1/p' | head -n 1)
		if nft list table ip slipway >/dev/null 2>&1; then change nft delete table ip slipway; fi
	fi
	if [ -n "$public" ] && command -v iptables >/dev/null 2>&1; then
		rule nat POSTROUTING -s "$1" -o "$public" -j MASQUERADE
		# Docker, for one, makes dropping the policy.
		rule filter FORWARD -s "$1" -o "$public" -j ACCEPT
		rule filter FORWARD -d "$1" -i "$public" -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
	elif [ "$verb" = add ]; then
		command -v nft >/dev/null 2>&1 || fail "NAT needs iptables or nft; install one of them on the server, or use an image that has one"
		nft list table ip slipway >/dev/null 2>&1 || change nft "add table ip slipway
			add chain ip slipway postrouting { type nat hook postrouting priority 100; }
			add rule ip slipway postrouting ip saddr $1 oifname \"$public\" masquerade"
	fi
	forwarding
}

# forwarding is switched off only if this script switched it on, and nothing else has come to need it.
forwarding() {
	marker=$etc/slipway/forwarding-was-off
	if [ "$verb" = add ]; then
		[ "$(sysctl -n net.ipv4.ip_forward)" = 1 ] || { : >"$marker" && change sysctl -qw net.ipv4.ip_forward=1; }
	elif [ -e "$marker" ]; then
		{ iptables -w -t nat -S; nft list ruleset; } 2>/dev/null | grep -qi masquerade ||
			grep -qs '^[^#;]*ip_forward *= *1' "$etc/sysctl.conf" "$etc"/sysctl.d/*.conf ||
			change sysctl -qw net.ipv4.ip_forward=0
		rm -f "$marker"
	fi
}

gateway() {
	set -- default via "$1" metric 1000
	if [ -n "$(ip -4 route show "$@")" ]; then
		[ "$verb" = add ] || change ip -4 route del "$@"
	elif [ "$verb" = add ]; then
		ip -4 route add "$@" || exit 75
		echo "ip -4 route add $*"
	fi
	resolvers
}

# resolvers tells whichever program owns resolv.conf about Hetzner's.
resolvers() {
	dropin=$etc/systemd/resolved.conf.d/slipway.conf conf=$etc/resolv.conf
	lines='# Added by Slipway, with the next two lines.
nameserver 185.12.64.1
nameserver 185.12.64.2'
	if [ "$verb" = remove ]; then
		[ ! -e "$dropin" ] || { change rm "$dropin" && systemctl try-restart systemd-resolved; }
		[ ! -h "$conf" ] || resolvconf -d lo.slipway >/dev/null 2>&1
		! grep -qs '^# Added by Slipway' "$conf" || rewrite "$(sed '/^# Added by Slipway/{N;N;d;}' "$conf")"
	elif systemctl is-active --quiet systemd-resolved 2>/dev/null; then
		[ ! -s "$dropin" ] || return 0
		mkdir -p "${dropin%/*}" && printf '[Resolve]\nDNS=185.12.64.1 185.12.64.2\n' >"$dropin" && change systemctl try-restart systemd-resolved
	elif grep -qs '^nameserver 185\.12\.64\.[12]$' "$conf"; then
		return 0
	elif [ -h "$conf" ] && printf '%s\n' "$lines" | resolvconf -a lo.slipway 2>/dev/null; then
		echo "resolvconf -a lo.slipway"
	else
		# First, as only three are used.
		rewrite "$(printf '%s\n' "$lines" && cat "$conf" 2>/dev/null)"
	fi
}

rewrite() { printf '%s\n' "$1" >"$conf" && echo "wrote $conf"; }

for item; do
	case $item in
	address=*) address "${item#*=}" ;;
	nat=*) nat "${item#*=}" ;;
	gateway=*) gateway "${item#*=}" ;;
	esac || exit
done
