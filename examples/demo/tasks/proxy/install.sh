#!/bin/sh
set -eu

echo "At least two web servers are up; sending them traffic from $SLIPWAY_PUBLIC_IP"
