# shellcheck shell=sh source=common.sh disable=SC2154,SC2016
# Usage: DIR TENTHS, and the work folder as a tar on stdin.
# Runs a task's probe for at most TENTHS tenths of a second. It reports how the probe ended and the end of its output,
# and removes the work folder.

expand "$1"
probes=$expanded/probes
# A probe that was interrupted by a reboot has left a work folder with secrets in it.
for work in "$probes"/*; do
	[ ! -d "$work" ] || alive "${work##*/}" || rm -rf "$work"
done
identify $$
work=$probes/$identity
if ! { (umask 077 && mkdir -p "$work") && tar -xf - -C "$work" && [ -s "$work/env" ]; }; then
	rm -rf "$work"
	fail "cannot put the probe's files in $probes"
fi

$setsid sh -c '. "$1/env"' slipway "$work" </dev/null >"$work/log" 2>&1 &
script=$! outcome=exited
{
	while kill -0 "$script"; do
		[ "$napped" -lt "$2" ] || { outcome=timeout && kill -KILL "$script" && break; }
		nap
	done
	wait "$script"
	code=$?
	[ -z "$setsid" ] || kill -KILL "-$script"
} 2>/dev/null

said=$(tail -c 4096 "$work/log")
whole=$(($(wc -c <"$work/log") <= 4096))
rm -rf "$work"
say "$outcome" "$code" "$whole"
printf %s "$said"
