#!/bin/sh
set -eu

echo "Setting the time zone of $SLIPWAY_SERVER to $PARAM_TIMEZONE"
sleep 1
