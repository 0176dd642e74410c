#!/bin/sh
# Installs Flux from a control plane, and points it at a Git repository.
set -eu
# shellcheck source-path=SCRIPTDIR
. ./common.sh

expect version "${PARAM_VERSION-}" '2\.[0-9]+\.[0-9]+' 'a release of Flux 2, as three numbers with no v'
expect image_repository "${PARAM_IMAGE_REPOSITORY:=ghcr.io/fluxcd}" '[a-z0-9][A-Za-z0-9._:/-]*' "where Flux's images are"
expect url "${PARAM_URL-}" '((https?|ssh)://[^[:space:]]+)?' 'an https:// or ssh:// URL of a Git repository'
expect interval "${PARAM_INTERVAL:=1m}" '([0-9]+[smh])+' 'a duration such as 5m'
case ${PARAM_URL-} in
http*://*:*@*) fail "the parameter url of $SLIPWAY_TASK has a password in it; give username and password instead" ;;
http://*) [ -z "${PARAM_PASSWORD-}" ] || fail "$SLIPWAY_TASK would send the password in the clear; use an https:// url" ;;
ssh://*) [ "${PARAM_IDENTITY:+1}${PARAM_KNOWN_HOSTS:+1}" = 11 ] || fail "$SLIPWAY_TASK needs identity and known_hosts for an ssh:// url" ;;
esac

load_images flux
[ "$SLIPWAY_ROLE" = control-plane ] || exit 0

install_flux() { tar -xzOf "$1" flux | put /usr/local/bin/flux 755; }
releases=$(origin flux "${PARAM_MIRROR-}" https://github.com/fluxcd/flux2/releases/download)
obtain flux "$releases/v$PARAM_VERSION/flux_${PARAM_VERSION}_linux_$arch.tar.gz" "$releases/v$PARAM_VERSION/flux_${PARAM_VERSION}_checksums.txt" install_flux

# The program holds the manifests of its own release, so this downloads nothing.
flux install --export --registry "$PARAM_IMAGE_REPOSITORY" >flux.yaml
apply_objects flux flux.yaml

[ -n "${PARAM_URL-}" ] || exit 0
jq -n -L . -f credentials.jq | as_admin apply --server-side --field-manager slipway-flux --force-conflicts -f -
jq -n -L . -f repository.jq --arg interval "$PARAM_INTERVAL" >objects.json
apply_objects flux objects.json
