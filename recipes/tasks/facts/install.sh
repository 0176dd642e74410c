#!/bin/sh
# Publishes what kind of machine this is, as outputs: arch, kernel, hostname, os and os_version.
set -eu

uname -m >"$SLIPWAY_OUTPUTS/arch"
uname -r >"$SLIPWAY_OUTPUTS/kernel"
uname -n >"$SLIPWAY_OUTPUTS/hostname"
# shellcheck disable=SC1091 # It is the host's.
[ ! -r /etc/os-release ] || . /etc/os-release
echo "${ID:-unknown}" >"$SLIPWAY_OUTPUTS/os"
echo "${VERSION_ID:-}" >"$SLIPWAY_OUTPUTS/os_version"
