#!/bin/sh
# On a control plane, makes the admin's kubeconfig a secret output.
set -eu
[ "$SLIPWAY_ROLE" = control-plane ] || exit 0
if [ ! -e /etc/kubernetes/slipway/joined ]; then
	echo "this node is not in a cluster yet; run slipway apply" >&2
	exit 1
fi
cat /etc/kubernetes/admin.conf >"$SLIPWAY_SECRET_OUTPUTS/kubeconfig"
