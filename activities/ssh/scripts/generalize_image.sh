# shellcheck shell=sh source=common.sh
# Usage: DIR ETC_DIR USER, as root.
# Removes what must differ between the servers made from a snapshot of this disk.

dir=$1 etc=$2 root=${2%/etc/} user=$3

# The step that is likely to fail comes first, while a login is still possible.
said=$(cloud-init clean --logs 2>&1 </dev/null) || fail "cloud-init clean failed: $said"

# With an empty file, systemd generates a new ID. With none, it would treat the boot as a first installation.
: >"${etc}machine-id" || exit
[ -h "$root/var/lib/dbus/machine-id" ] || rm -f "$root/var/lib/dbus/machine-id" || exit

# The port is the builder's. A server that wants another than 22 writes this file again.
rm -f "${etc}ssh/sshd_config.d/10-slipway.conf" || exit
# A DHCP client would ask for the builder's address first.
rm -f "$root"/var/lib/dhcp/*.leases "$root"/var/lib/dhclient/*.lease* "$root"/var/lib/dhcpcd/*.lease* || exit

case $dir in
/*/*) rm -rf "$dir" || exit ;;
esac
while IFS=: read -r name _ _ _ _ home _; do
	[ "$name" = root ] || [ "$name" = "$user" ] || continue
	case $dir in
	\~/?*) rm -rf "$root${home:?}/${dir#??}" || exit ;;
	esac
	rm -f "$root$home/.ssh/authorized_keys" || exit
done <"${etc}passwd" || exit
rm -f "$etc"ssh/ssh_host_* "$etc"ssh/slipway_next_host_key* || exit
sync
say generalized
