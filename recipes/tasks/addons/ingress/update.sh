#!/bin/sh
# Installing changes only what differs.
exec sh ./install.sh
