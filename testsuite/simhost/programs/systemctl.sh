# shellcheck shell=sh
# "systemctl default" simulates the boot. It runs the enabled units that start a script in /etc.
cd "$SIMHOST_ROOT" || exit
wants=etc/systemd/system/multi-user.target.wants
case $* in
"reload ssh") cp etc/ssh/ssh_host_ed25519_key run/next && mv run/next run/loaded_host_key ;;
daemon-reload | "restart systemd-networkd" | "start --no-block slipway-"* | "stop slipway-"*) ;;
"enable "*) [ -f "etc/systemd/system/$2" ] && mkdir -p "$wants" && ln -sf "../$2" "$wants/$2" ;;
"disable "*) rm -f "$wants/$2" ;;
"is-enabled "*) [ -e "$wants/$2" ] ;;
default)
	sed -n 's|^ExecStart=/bin/sh /etc/||p' "$wants"/* | while read -r script arguments; do
		# shellcheck disable=SC2086 # Splitting is the point.
		sh "$SIMHOST_ROOT/etc/$script" $arguments </dev/null
	done
	;;
*) exit 1 ;;
esac
