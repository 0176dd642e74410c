# shellcheck shell=sh
# The real one would wait for every disk of the real machine.
