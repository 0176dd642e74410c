# shellcheck shell=sh disable=SC2154
# Usage: URL [CURL_OPTION...], as root, after the lines that set $token, $user and $keys.
# Authorizes Slipway's SSH key, and sends Slipway a description of this machine.
# Everything runs from main, on the last line, so that a download that is cut short runs nothing.

fail() {
	printf 'slipway: %s\n' "$*" >&2
	exit 1
}

authorize() {
	home=$(getent passwd "$user" | cut -d: -f6)
	[ -n "$home" ] || fail "there is no user $user, whom Slipway logs in as; add one, or change ssh.user"
	file=${SLIPWAY_AUTHORIZED_KEYS:-$home/.ssh/authorized_keys}
	if [ ! -e "$file" ]; then
		(umask 077 && mkdir -p "${file%/*}" && : >"$file") && chown "$user" "${file%/*}" "$file" || exit
	fi
	printf '%s\n' "$keys" | while IFS= read -r key; do
		# The first line break is for a file that lacks its last one.
		[ -z "$key" ] || grep -qF -e "$key" "$file" || printf '\n%s\n' "$key" >>"$file" || exit
	done || fail "cannot write to $file; run this as root"
}

addresses() {
	if [ -n "${SLIPWAY_ADDRESS-}" ]; then
		echo "$SLIPWAY_ADDRESS"
	else
		ip -o address show scope global 2>/dev/null | sed 's|.* inet6* \([^ /]*\).*|\1|' | grep . || hostname -I | tr ' ' '\n'
	fi
}

labels() {
	[ ! -r /etc/slipway/labels ] || tr -d '\r' </etc/slipway/labels
	printf '\n%s\n' "${SLIPWAY_LABELS-}" | tr , '\n'
}

main() {
	for host_key in "${SLIPWAY_HOST_KEY-}" /etc/ssh/ssh_host_ed25519_key.pub /etc/ssh/ssh_host_ecdsa_key.pub /etc/ssh/ssh_host_rsa_key.pub; do
		[ ! -s "$host_key" ] || break
	done
	[ -s "$host_key" ] || fail "this machine has no SSH host key; install and start an SSH server first"
	authorize
	answer=$(printf 'Authorization: Bearer %s\n' "$token" | curl --silent --show-error --retry 8 --header @- --write-out '%{http_code}' \
		--data-urlencode "machine_id=${SLIPWAY_MACHINE_ID:-$(cat /etc/machine-id)}" --data-urlencode "hostname=$(uname -n)" \
		--data-urlencode "addresses=$(addresses)" --data-urlencode "labels=$(labels)" --data-urlencode "host_key@$host_key" "$@") || exit
	printf '%s' "${answer%???}"
	case $answer in *20[02]) ;; *) exit 1 ;; esac
}

main "$@"
