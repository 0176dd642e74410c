#!/bin/sh
# Installs Traefik on ports 80 and 443 of the workers, from a control plane.
set -eu
# shellcheck source-path=SCRIPTDIR
. ./common.sh

image=$(image_of Traefik docker.io/library/traefik)
expect_json node_selector "${PARAM_NODE_SELECTOR-}" 'type == "object" and all(.[]; scalars)' 'a map of node labels'
expect_json trusted_proxies "${PARAM_TRUSTED_PROXIES-}" 'type == "array" and all(.[]; test("^[0-9a-fA-F:./]+$"))' 'a list of addresses or ranges'
expect_json args "${PARAM_ARGS-}" 'type == "array" and all(.[]; startswith("--"))' "a list of Traefik's flags"

load_images ingress
[ "$SLIPWAY_ROLE" = control-plane ] || exit 0

jq -n -L . -f traefik.jq --arg image "$image" >objects.json
apply_objects ingress objects.json
