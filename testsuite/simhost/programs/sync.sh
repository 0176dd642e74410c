# shellcheck shell=sh
# This does nothing. The real program would wait for every disk of the real machine.
