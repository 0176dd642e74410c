#!/bin/sh
# Activates a NixOS system, and leaves rollback.sh what it needs to go back.
set -eu
PATH=$PATH:/run/current-system/sw/bin:/nix/var/nix/profiles/default/bin
profile=${PARAM_NIX_PROFILE:-/nix/var/nix/profiles/system} action=${PARAM_SWITCH_ACTION:-switch}

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

command -v nix-env >/dev/null || fail "this host has no Nix; install NixOS on it, or remove its desired_system"
if [ -n "${PARAM_STORE_PATH-}" ]; then
	nix-store --realise "$PARAM_STORE_PATH" --add-root "$PWD/result" >/dev/null
else
	nix --extra-experimental-features 'nix-command flakes' build --out-link result \
		"${PARAM_FLAKE_REF:-/etc/nixos}#nixosConfigurations.\"${PARAM_CONFIGURATION:-$SLIPWAY_SERVER}\".config.system.build.toplevel"
fi
system=$(readlink -f result)
[ -x "$system/bin/switch-to-configuration" ] || fail "$system is no NixOS system, as it has no bin/switch-to-configuration"

previous=
if [ -e "$profile" ]; then
	previous=$(readlink -f "$profile")
	# The link is PROFILE-NUMBER-link.
	link=$(readlink "$profile") && link=${link%-link}
	echo "${link##*-}" >previous-generation
fi
[ "$action" != test ] || [ ! -e /run/current-system ] || previous=$(readlink -f /run/current-system)
printf '%s\n' "$previous" | tee previous-system >"$SLIPWAY_OUTPUTS/previous"
printf '%s\n' "$system" | tee tried-system >"$SLIPWAY_OUTPUTS/system"

echo "Activating $system with $action, in place of ${previous:-nothing}"
case $action in switch | boot) nix-env --profile "$profile" --set "$system" ;; esac
"$system/bin/switch-to-configuration" "$action"
