#!/bin/sh
# Erases a disk and installs NixOS on it, from the worker. slipway node install runs this.
set -eu

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

[ "${PARAM_APPROVED_DISK-}" = "$PARAM_DISK" ] || fail "nobody has approved erasing $PARAM_DISK; run slipway node install $SLIPWAY_SERVER"
for program in nix disko nixos-anywhere ssh; do
	command -v "$program" >/dev/null || fail "the worker has no $program; put it on its PATH"
done
nix() { command nix --extra-experimental-features 'nix-command flakes' "$@"; }

# The key goes where Slipway clears up even after a kill.
key=$SLIPWAY_SECRET_OUTPUTS/identity target=$PARAM_USER@$SLIPWAY_PUBLIC_IP
trap 'rm -f "$key"' EXIT
set --
if [ -n "${PARAM_IDENTITY-}" ]; then
	(umask 077 && printf '%s\n' "$PARAM_IDENTITY" >"$key")
	set -- -i "$key"
fi

case $PARAM_DISKO_CONFIG_PATH in
/*) layout=$PARAM_DISKO_CONFIG_PATH ;;
*) layout=$(nix flake prefetch --json "$PARAM_FLAKE_REF" | sed -n 's/.*"storePath": *"\([^"]*\)".*/\1/p')/$PARAM_DISKO_CONFIG_PATH ;;
esac
[ -f "$layout" ] || fail "there is no $layout; correct disko_config_path, which starts from the flake's root"
format=$(disko --mode disko --dry-run --argstr device "$PARAM_DISK" "$layout" | tail -n 1)
grep -qwF -e "$PARAM_DISK" "$format" || fail "$layout does not use $PARAM_DISK, so it would erase another disk; have it take the argument device"
nix build --out-link system "$PARAM_FLAKE_REF#nixosConfigurations.\"${PARAM_CONFIGURATION:-$SLIPWAY_SERVER}\".config.system.build.toplevel"

# The last look, at the host with the pinned key. The disk's name goes by stdin, where no shell reads it.
echo "host $PARAM_HOST_KEY" >known_hosts
# shellcheck disable=SC2016 # For the host's shell.
found=$(printf '%s\n' "$PARAM_DISK" | ssh -F /dev/null "$@" -p "$PARAM_PORT" -o BatchMode=yes -o HostKeyAlias=host -o StrictHostKeyChecking=yes -o UserKnownHostsFile=known_hosts "$target" '
	IFS= read -r disk
	if { [ -e /etc/NIXOS ] || command -v nixos-version >/dev/null; } && ! grep -Eqs "^VARIANT_ID=.?installer" /etc/os-release; then echo installed
	elif [ -e "$disk" ]; then echo empty; else echo missing; fi' | tail -n 1)
case $found in
empty) ;;
installed) fail "$SLIPWAY_SERVER has NixOS installed, so nothing was erased; run slipway apply" ;;
missing) fail "$SLIPWAY_SERVER has no $PARAM_DISK; correct its install_plan" ;;
*) fail "could not look at $SLIPWAY_SERVER, so nothing was erased" ;;
esac

nixos-anywhere "$@" --ssh-port "$PARAM_PORT" --copy-host-keys --store-paths "$format" "$(readlink -f system)" "$target"
