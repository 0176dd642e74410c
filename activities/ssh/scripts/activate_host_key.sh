# shellcheck shell=sh source=common.sh
# Usage: SSH_CONFIG_DIR, as root.
# Replaces the boot key with the key from generate_host_key.sh. It is safe to repeat.

for half in .pub ''; do
	next=$1/slipway_next_host_key$half
	[ ! -e "$next" ] || mv -f "$next" "$1/ssh_host_ed25519_key$half" || exit
done
# The unit's name differs between distributions. The next login proves whether it worked.
systemctl reload ssh 2>/dev/null || systemctl reload sshd 2>/dev/null
say replaced
