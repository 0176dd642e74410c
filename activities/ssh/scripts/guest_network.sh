# shellcheck shell=sh source=common.sh
# Usage: ETC_DIR ITEM..., as root, with boot_network.sh on stdin.
# Applies the items, at once, after every boot, and whenever they get lost.
# It undoes the items of an earlier call that are not among them.

etc=$1
shift
name=slipway-network.service watcher=slipway-network-watch.service
script=${etc}slipway/network.sh unit=${etc}systemd/system/$name start='ExecStart=/bin/sh /etc/slipway/network.sh add'
result=unchanged
umask 022
body=$(cat)
[ "${body%\# end}" != "$body" ] || exit 0
if [ $# = 0 ] && [ ! -e "$unit" ]; then
	say "$result"
	exit
fi

# put FILE CONTENT writes a file. It returns 1 if the file already had that content.
put() {
	[ "$(cat "$1" 2>/dev/null)" != "$2" ] || return 1
	mkdir -p "${1%/*}" && printf '%s\n' "$2" >"$1.next" && sync "$1.next" && mv -f "$1.next" "$1" || exit
	result=changed
}

run() {
	said=$(sh "$script" "$@" </dev/null)
	case $? in
	0) [ -z "$said" ] || result=changed ;;
	75)
		say waiting "its private network"
		exit 0
		;;
	*) exit 1 ;;
	esac
}

# The watcher takes the same lock, so it cannot put back an item that is being removed.
mkdir -p "${script%/*}" && exec 9<"${script%/*}" || exit
! command -v flock >/dev/null 2>&1 || flock 9

! put "$script" "$body" || systemctl stop "$watcher" >/dev/null 2>&1
# The unit is the record of what was added, so it changes after the removals and before the additions.
earlier=$(sed -n "s|^$start||p" "$unit" 2>/dev/null)
for item in $earlier; do
	case " $* " in
	*" $item "*) ;;
	*)
		# While the unit waits for the private network, it keeps adding its items.
		systemctl stop "$name" >/dev/null 2>&1
		run remove "$item"
		;;
	esac
done

if [ $# = 0 ]; then
	systemctl stop "$watcher" >/dev/null 2>&1
	systemctl disable "$name" >/dev/null 2>&1
	rm -f "$unit" "${unit%/*}/$watcher" "$script" || exit
	rmdir "${script%/*}" 2>/dev/null
	systemctl daemon-reload >/dev/null 2>&1
	say changed
	exit
fi

reload=
put "${unit%/*}/$watcher" "[Unit]
Description=Repair of the floating IPs, NAT and routes that Slipway has set
After=$name

[Service]
ExecStart=/bin/sh /etc/slipway/network.sh watch
Restart=always
RestartSec=5" && reload=yes
put "$unit" "[Unit]
Description=Floating IPs, NAT and routes, as set by Slipway
Wants=network-online.target $watcher
After=network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
$start $*
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target" && reload=yes
[ -z "$reload" ] || systemctl daemon-reload >/dev/null 2>&1
if ! systemctl is-enabled "$name" >/dev/null 2>&1; then
	said=$(systemctl enable "$name" 2>&1) ||
		fail "cannot enable $name ($said); floating IPs and NAT need an image with systemd"
	result=changed
fi
run add "$@"
said=$(systemctl start --no-block "$watcher" 2>&1) || fail "cannot start $watcher: $said"
say "$result"
