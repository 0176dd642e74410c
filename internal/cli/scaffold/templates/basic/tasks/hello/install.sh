#!/bin/sh
# Runs on each server that lists this task, and again when the task changes. Exit with 0 when the task is done.
set -eu

echo "$PARAM_GREETING from $SLIPWAY_SERVER in $SLIPWAY_CLUSTER, running $(uname -sr)"
