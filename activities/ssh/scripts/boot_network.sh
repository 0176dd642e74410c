# shellcheck shell=sh
# Slipway keeps this script in /etc/slipway, and slipway-network.service runs it at boot.
# Usage: add|remove ITEM..., where an item is address=IP/BITS, nat=RANGE, gateway=IP or route=RANGE,GATEWAY.
#        repair, which adds the items of slipway-network.service again
#        watch, which repairs until it is stopped
# It prints a line for each change, and exits with 75 if the private network is not up yet.

etc=${0%/slipway/*} verb=$1 repairing=
root=${etc%/etc}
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

# drop_in DEVICE LINE... makes the current item a part of systemd-networkd's configuration, if that manages the device.
# Otherwise networkd would remove the item whenever it starts.
#
# networkd is not told to reload, because it would then drop the device's DHCP address, and the routes of others.
# The file is in /run, since at boot networkd would add a floating IP ahead of the server's own address.
drop_in() {
	systemd=$root/run/systemd name=slipway-$(printf %s "${item%%/*}" | sed 's/[=:]/-/g').conf
	if [ "$verb" = remove ]; then
		for file in "$systemd"/network/*.d/"$name"; do
			[ -e "$file" ] || continue
			change rm "$file"
			rmdir "${file%/*}" 2>/dev/null
			unload "$name"
		done
		return 0
	fi

	{ read -r index <"$root/sys/class/net/$1/ifindex"; } 2>/dev/null || return 0
	setting=$(grep -s '^NETWORK_FILE=.' "$systemd/netif/links/$index") || return 0
	# A drop-in applies to every device that its file matches.
	[ "$(grep -shxF "$setting" "$systemd"/netif/links/*)" = "$setting" ] || return 0

	shift
	file=$systemd/network/${setting##*/}.d/$name
	[ "$(cat "$file" 2>/dev/null)" != "$(printf '%s\n' "$@")" ] || return 0
	mkdir -p "${file%/*}" && printf '%s\n' "$@" >"$file.next" && mv -f "$file.next" "$file" && echo "wrote $file"
}

# unload NAME has networkd forget a removed drop-in that it may have read. It would otherwise put the item back whenever
# it configures the device again. Older versions do not list their drop-ins.
unload() {
	if listed=$(grep -sh '^NETWORK_FILE_DROPINS=' "$systemd"/netif/links/*); then
		case $listed in *"/$1"*) ;; *) return 0 ;; esac
	fi
	networkctl reload 2>/dev/null || return 0

	# The items that stay need the routes of the new lease.
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		sleep 1
		grep -qs '^ADMIN_STATE=configuring' "$systemd"/netif/links/* || break
	done
}

# precedes_lease ADDRESS DEVICE succeeds if DHCP has added an address after this one. The kernel masquerades with the
# first address, and many programs take that for the server's own.
precedes_lease() {
	ip -o -4 address show dev "$2" | awk -v ours="$1" '$4 == ours { seen = 1 } seen && / dynamic / { found = 1 } END { exit !found }'
}

address() {
	[ "$verb" = add ] || drop_in
	holder=$(ip -o address show to "$1" | awk '{ print $2; exit }')
	if [ "$verb" = remove ]; then
		[ -z "$holder" ] || change ip address del "$1" dev "$holder"
		return
	fi

	case $1 in
	*:*)
		# A deprecated address answers, but is not chosen for outgoing connections.
		[ -n "$holder" ] || { public -6 && change ip address add "$1" dev "$public" nodad preferred_lft 0; }
		drop_in "${holder:-$public}" '[Address]' "Address=$1" PreferredLifetime=0 DuplicateAddressDetection=none
		;;
	*)
		if [ -z "$holder" ]; then
			public -4 && change ip address add "$1" dev "$public"
		elif precedes_lease "$1" "$holder"; then
			change ip address del "$1" dev "$holder" && change ip address add "$1" dev "$holder"
		fi
		drop_in "${holder:-$public}" '[Address]' "Address=$1"
		;;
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

# route DESTINATION GATEWAY
route() {
	destination=$1 via=$2
	set -- "$destination" via "$via" metric 1000
	if [ "$verb" = remove ]; then
		drop_in
		# A network never shrinks, so the route to it is right for as long as its interface is there.
		[ "$destination" != default ] || [ -z "$(ip -4 route show "$@")" ] || change ip -4 route del "$@"
		return
	fi

	if [ -z "$(ip -4 route show "$@")" ]; then
		ip -4 route add "$@" || exit 75
		echo "ip -4 route add $*"
	fi
	device=$(ip -4 route show "$@" | sed -n 's/.* dev \([^ ]*\).*/\1/p' | head -n 1)
	[ "$destination" != default ] || destination=0.0.0.0/0
	drop_in "$device" '[Route]' "Destination=$destination" "Gateway=$via" GatewayOnLink=yes Metric=1000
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
		for file in "$conf.head" "$conf"; do
			! grep -qs '^# Added by Slipway' "$file" || rewrite "$file" "$(sed '/^# Added by Slipway/{N;N;d;}' "$file")"
		done
	elif readlink "$conf" | grep -q /systemd/resolve/ || systemctl is-active --quiet systemd-resolved 2>/dev/null; then
		[ ! -s "$dropin" ] || return 0
		mkdir -p "${dropin%/*}" && printf '[Resolve]\nDNS=185.12.64.1 185.12.64.2\n' >"$dropin" && change systemctl try-restart systemd-resolved
	elif [ -n "$repairing" ] && grep -qs '^nameserver' "$conf"; then
		# A program that has set resolvers of its own, such as a VPN's client, would only set them again.
		return 0
	elif [ -h "$conf" ] && ! has_resolvers "$conf" && printf '%s\n' "$lines" | resolvconf -a lo.slipway 2>/dev/null; then
		echo "resolvconf -a lo.slipway"
	else
		# dhcpcd writes resolv.conf anew for each lease, and starts it with resolv.conf.head.
		! command -v dhcpcd >/dev/null 2>&1 || prepend_resolvers "$conf.head" || return
		prepend_resolvers "$conf"
	fi
}

has_resolvers() { grep -qs '^nameserver 185\.12\.64\.[12]$' "$1"; }

# prepend_resolvers puts Hetzner's first, as only three are used.
prepend_resolvers() { has_resolvers "$1" || rewrite "$1" "$(printf '%s\n' "$lines" && cat "$1" 2>/dev/null)"; }

rewrite() { printf '%s\n' "$2" >"$1" && echo "wrote $1"; }

# watch repairs a second after an address or a route has changed, and every half minute for what gives no notice, such
# as a firewall's reload. A burst of changes leads to one repair.
watch() {
	trap 'due=yes' USR1
	ip -o monitor address route | while read -r event; do
		case $event in *" inet "* | *Deleted*" via "* | *Deleted*"/128 scope global"*) kill -USR1 $$ ;; esac
	done &
	while :; do
		sleep 1
		due=
		flock "$etc/slipway" sh "$0" repair
		[ -z "$due" ] || continue
		sleep 30 &
		wait $! || kill $!
	done
}

case $verb in
watch) watch ;;
repair)
	verb=add repairing=yes
	# shellcheck disable=SC2046 # Each item is one word.
	set -- $(sed -n 's/^ExecStart=.* add //p' "$etc/systemd/system/slipway-network.service")
	;;
esac

for item; do
	value=${item#*=}
	case $item in
	address=*) address "$value" ;;
	nat=*) nat "$value" ;;
	gateway=*) route default "$value" && resolvers ;;
	route=*) route "${value%,*}" "${value#*,}" ;;
	esac || exit
done
