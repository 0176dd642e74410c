#!/bin/sh
# Installs Hetzner's cloud controller manager, from a control plane.
set -eu
# shellcheck source-path=SCRIPTDIR
. ./common.sh

image=$(image_of "Hetzner's cloud controller manager" docker.io/hetznercloud/hcloud-cloud-controller-manager)
# A version that comes from a secret or an output has not been checked with the spec.
dpkg --compare-versions "$PARAM_VERSION" ge 1.30.1 || fail "versions before 1.30.1 crash on today's Hetzner API; set version to 1.30.1 or later"
expect token "${PARAM_TOKEN-}" '[A-Za-z0-9]+' 'a Hetzner token, such as {env: HCLOUD_TOKEN}'
expect network "${PARAM_NETWORK-}" '[A-Za-z0-9._ -]*' "the name or ID of the cluster's network"

load_images hetzner-ccm
[ "$SLIPWAY_ROLE" = control-plane ] || exit 0

jq -n -L . 'include "objects"; secret("kube-system"; "hcloud-ccm"; {token: env.PARAM_TOKEN})' |
	as_admin apply --server-side --field-manager slipway-hetzner-ccm --force-conflicts -f - -o 'jsonpath={.metadata.resourceVersion}' >revision
jq -n -L . -f controller.jq --arg image "$image" --arg network "${PARAM_NETWORK-}" --rawfile revision revision >objects.json
apply_objects hetzner-ccm objects.json
