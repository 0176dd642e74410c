#!/bin/sh
# Installs Hetzner's CSI driver and its storage class, from a control plane.
set -eu
# shellcheck source-path=SCRIPTDIR
. ./common.sh

image=$(image_of "Hetzner's CSI driver" docker.io/hetznercloud/hcloud-csi-driver)
# A version that comes from a secret or an output has not been checked with the spec.
dpkg --compare-versions "$PARAM_VERSION" ge 2.21.2 || fail "versions before 2.21.2 can format a volume that holds data; set version to 2.21.2 or later"
expect token "${PARAM_TOKEN-}" '[A-Za-z0-9]+' 'a Hetzner token, such as {env: HCLOUD_TOKEN}'
expect sidecar_repository "${PARAM_SIDECAR_REPOSITORY:=registry.k8s.io/sig-storage}" '[a-z0-9][A-Za-z0-9._:/-]*' "where the sidecars' images are"
expect_json sidecars "${PARAM_SIDECARS:=null}" \
	'keys == ["attacher", "node_driver_registrar", "provisioner", "resizer"] and all(.[]; test("^[0-9]+(\\.[0-9]+){2}(@sha256:[0-9a-f]{64})?$"))' \
	'a map with the versions of attacher, provisioner, resizer and node_driver_registrar'
expect default_class "${PARAM_DEFAULT_CLASS:=true}" '[Tt]rue|TRUE|[Ff]alse|FALSE' 'true or false'

load_images hetzner-csi
[ "$SLIPWAY_ROLE" = control-plane ] || exit 0

jq -n -L . 'include "objects"; secret("kube-system"; "hcloud-csi"; {token: env.PARAM_TOKEN})' |
	as_admin apply --server-side --field-manager slipway-hetzner-csi --force-conflicts -f - -o 'jsonpath={.metadata.resourceVersion}' >revision
jq -n -L . -f driver.jq --arg image "$image" --arg repository "$PARAM_SIDECAR_REPOSITORY" --argjson sidecars "$PARAM_SIDECARS" \
	--arg default "$PARAM_DEFAULT_CLASS" --rawfile revision revision >objects.json
apply_objects hetzner-csi objects.json
