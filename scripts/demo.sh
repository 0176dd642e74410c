#!/bin/sh
# Usage: demo.sh [DIRECTORY WITH THE BINARIES]
# Builds examples/demo on the simulated cloud, in a temporary directory that is deleted at the end.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
bin=${1:-$root/bin}
slipway=$bin/slipway
scratch=$(mktemp -d)
started=

clean_up() {
	for pid in $started; do
		if kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
	done
	rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 1' INT TERM HUP

# start NAME READY COMMAND... starts a command in the background, and waits until it has printed READY.
start() {
	output=$scratch/$1.out ready=$2
	shift 2
	: >"$output"
	"$@" >>"$output" 2>&1 </dev/null &
	started="$! $started"
	until grep -q "$ready" "$output"; do
		kill -0 "$!" 2>/dev/null || { cat "$output" >&2 && exit 1; }
		sleep 0.1
	done
}

step() {
	printf '\n$ slipway %s\n' "$*"
	"$slipway" "$@"
}

# Override the user's settings, so that the demo cannot reach a real cloud or a real Temporal.
unset TEMPORAL_ADDRESS TEMPORAL_NAMESPACE
export SLIPWAY_SETTINGS=/dev/null SLIPWAY_STATE_DIR="$scratch/state" HCLOUD_TOKEN=simulated

cat <<'EOF'
The cloud in this demo is SIMULATED. Nothing reaches Hetzner, and nothing costs money:
the six "servers" are scratch folders on this machine, behind real SSH on loopback.
Slipway, Temporal and the scripts are the real thing.
EOF

cp -R "$root/examples/demo" "$scratch/demo"
cd "$scratch/demo"
start cloud '^HCLOUD_ENDPOINT=' "$bin/testcloud" --write-key id_ed25519
HCLOUD_ENDPOINT=$(sed -n 's/^HCLOUD_ENDPOINT=//p' "$scratch/cloud.out")
export HCLOUD_ENDPOINT
start server '^Ready' "$slipway" server

step apply --yes
step status
step logs database --attempt 1

printf '\n%s\n' "$(grep '^Temporal Web' "$scratch/server.out")"
if [ -t 0 ] && [ -t 1 ]; then
	cat <<EOF

To try more commands on the simulated cluster, in another terminal:
  cd $scratch/demo
  export PATH="$bin:\$PATH" SLIPWAY_STATE_DIR=$SLIPWAY_STATE_DIR HCLOUD_TOKEN=simulated HCLOUD_ENDPOINT=$HCLOUD_ENDPOINT

Press Enter to stop the demo and remove it.
EOF
	trap 'exit 0' INT
	read -r _ || true
else
	echo "The demo ends here, and that address with it. On a terminal it stays up for browsing."
fi
