#!/bin/sh
# Runs once on each server that lists this task. Exit with 0 when the task is done.
set -eu

echo "$PARAM_GREETING from $SLIPWAY_SERVER in $SLIPWAY_CLUSTER, running $(uname -sr)"
