# shellcheck shell=sh
# Usage: FOLDER IS_PUBLIC
# Has a machine configure its interfaces by DHCP, as Hetzner's Ubuntu does. The first is left to netplan and
# systemd-networkd. A private interface beside a public one gets a DHCP client of its own, late in the boot.

umask 022
cd "$1/upper" || exit
units=etc/systemd/system
mkdir -p etc/netplan etc/tmpfiles.d $units/systemd-networkd.service.d $units/multi-user.target.wants usr/local/bin

first=enp7s0
if [ "$2" = true ]; then
	first=eth0
	cat >$units/private-interface.service <<-'END'
		[Unit]
		After=network-online.target multi-user.target

		[Service]
		ExecStart=/sbin/dhclient -4 -d enp7s0
		Restart=always
		RestartSec=3
	END
	ln -s ../private-interface.service $units/multi-user.target.wants/
fi
echo "network: {version: 2, ethernets: {$first: {dhcp4: true, accept-ra: false}}}" >etc/netplan/50-cloud-init.yaml
chmod 600 etc/netplan/50-cloud-init.yaml

# netplan apply calls udevadm, and a container has no udev.
ln -s /bin/true usr/local/bin/udevadm

# Without udev, networkd configures an interface before it has listed the addresses, and so keeps those of others, which
# on a real machine it removes. It takes a writable /sys, and a file for each interface, as signs of udev.
# The two Protect settings would bring the read-only /sys back.
cat >$units/systemd-networkd.service.d/lab.conf <<'END'
[Unit]
After=systemd-tmpfiles-setup.service

[Service]
ProtectProc=default
ProtectControlGroups=no
TemporaryFileSystem=/sys
BindReadOnlyPaths=/sys/class /sys/devices
END
for index in 1 2 3 4 5 6 7 8 9; do echo "f /run/udev/data/n$index - - - - I:1"; done >etc/tmpfiles.d/lab.conf
