#!/bin/sh
# Succeeds on an installed NixOS, and so holds back the other tasks everywhere else. It changes nothing.
set -eu

if { [ -e /etc/NIXOS ] || command -v nixos-version >/dev/null; } && ! grep -Eqs '^VARIANT_ID="?installer' /etc/os-release; then
	exit
fi
printf 'NixOS is not installed here. To erase %s and install it, run: slipway node install %s --disk %s\n' "$PARAM_DISK" "$SLIPWAY_SERVER" "$PARAM_DISK" >&2
exit 1
