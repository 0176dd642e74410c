#!/bin/sh
# Installs Flannel from a control plane, and on every node waits until pods can get addresses.
set -eu
# shellcheck source-path=SCRIPTDIR
. ./common.sh

expect version "${PARAM_VERSION-}" '[0-9]+\.[0-9]+\.[0-9]+' 'a release of Flannel, such as 0.28.4'
expect image "${PARAM_IMAGE:=ghcr.io/flannel-io/flannel}" '[a-z0-9]([A-Za-z0-9._:-]*/)?[a-z0-9._/-]+' 'the name of an image, without a tag'
expect sha256 "${PARAM_SHA256-}" '([0-9a-f]{64})?' "the 64 digits of the image's digest"

load_images pod-network

if [ "$SLIPWAY_ROLE" = control-plane ]; then
	configured() { grep -vx -e --- /etc/kubernetes/slipway/kubeadm.yaml | jq -r "$1 // empty"; }
	subnet=$(configured .networking.podSubnet)
	case $subnet in
	'' | *[!0-9./]*) fail "$SLIPWAY_TASK needs one IPv4 range as the cluster's pod_subnet, which is '$subnet'" ;;
	esac
	jq -nf flannel.jq --arg image "$PARAM_IMAGE:v$PARAM_VERSION${PARAM_SHA256:+@sha256:$PARAM_SHA256}" \
		--arg subnet "$subnet" --arg endpoint "$(configured .controlPlaneEndpoint)" --rawfile start start.sh >flannel.json
	await 120 "the API server to take Flannel's objects" kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir cache --request-timeout 20s \
		apply --server-side --field-manager slipway-pod-network --force-conflicts -f flannel.json
fi

await 600 "Flannel to start on this node; a control plane must run $SLIPWAY_TASK too, and kubectl -n kube-flannel describe pods tells more" \
	test -s /etc/cni/net.d/10-flannel.conflist
