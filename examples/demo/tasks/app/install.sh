#!/bin/sh
set -eu

echo "Starting the app on $SLIPWAY_SERVER"
sleep 1
