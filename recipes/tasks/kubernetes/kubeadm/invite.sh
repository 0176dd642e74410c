#!/bin/sh
# Usage: slipway-invite worker|control-plane
# Prints what a node needs in order to join within 30 minutes: TOKEN CA_HASH [CERTIFICATE_KEY].
# An invitation for a control plane voids the key of the one before.
set -eu
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
state=/etc/kubernetes/slipway

fail() {
	printf 'slipway-invite: %s\n' "$*" >&2
	exit 1
}

case $#,${1-} in
1,worker | 1,control-plane) ;;
*) fail "usage: slipway-invite worker|control-plane" ;;
esac
[ -e $state/joined ] || fail "this node has not finished joining a cluster"

work=$(mktemp -d /run/slipway-invite.XXXXXX)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
own=$work/kubeconfig
sed "s|^\( *server:\).*|\1 $(cat $state/api-server)|" /etc/kubernetes/admin.conf >"$own"
kubectl --kubeconfig "$own" --cache-dir "$work" --request-timeout 10s get --raw /readyz >/dev/null || fail "this node's API server is not ready"

token=$(kubeadm token create --kubeconfig "$own" --ttl 30m --description 'Made by slipway-invite')
openssl x509 -in /etc/kubernetes/pki/ca.crt -noout -pubkey >"$work/ca.pem"
openssl pkey -pubin -in "$work/ca.pem" -outform der -out "$work/ca.der"
hash=$(sha256sum <"$work/ca.der")

key=
if [ "$1" = control-plane ]; then
	said=$(kubeadm init phase upload-certs --upload-certs --config $state/kubeadm.yaml --kubeconfig "$own")
	key=$(printf '%s\n' "$said" | grep -Ex '[0-9a-f]{64}') || fail "kubeadm printed no certificate key"
fi
printf '%s\n' "$token sha256:${hash%% *}${key:+ $key}"
