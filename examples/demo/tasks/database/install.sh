#!/bin/sh
set -eu

echo "Downloading version $PARAM_VERSION"
if [ ! -e "$HOME/tried-before" ]; then
	touch "$HOME/tried-before"
	echo "The mirror timed out. (This task fails once on purpose.)" >&2
	exit 1
fi
sleep 1
echo "Listening on $SLIPWAY_PUBLIC_IP:5432"
