# shellcheck shell=sh
# Usage: NAME
# Waits for its stdin to close, and then removes the control groups of that lab, as soon as they are empty.

read -r _ || true
tries=0
while groups=$(find /sys/fs/cgroup -type d -name "$1" -prune 2>/dev/null || true) && [ -n "$groups" ] && [ $tries -lt 300 ]; do
	printf '%s\n' "$groups" | while read -r group; do find "$group" -depth -type d -delete 2>/dev/null || true; done
	tries=$((tries + 1))
	sleep 0.2
done
