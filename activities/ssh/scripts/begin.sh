# shellcheck shell=sh
# Usage: DIR ATTEMPT, and on stdin a tar that has the work folder as attempts/ATTEMPT/work.first.
#
# This is the fast path of attempt.sh, for a first start that succeeds and leaves no results. In any other case the
# worker goes on with attempt.sh: the status is "retry" if nothing has run, and otherwise "attach".
# It is short and does without common.sh, because sh reads it one byte at a time for every attempt.

case $1 in \~/*) d=$HOME/${1#??} ;; *) d=$1 ;; esac
a=$d/attempts/$2 outcome='' code=''
w=$a/work.first ran=
if [ -e "$a" ] || ! command -v setsid >/dev/null; then
	:
elif tar -xf - -C "$d" && [ -s "$w/supervise.sh" ] && cd "$a"; then
	setsid sh "$w/supervise.sh" "$w" "$d" </dev/null >/dev/null 2>&1 &
	printf '\nslipway: started\n'
	wait $!
	[ -e "$w" ] || ran=yes
	read -r outcome code _ <./exit
fi 2>/dev/null
if [ "$outcome$code" = exited0 ] && [ ! -e results ] && [ ! -e collected ]; then
	printf '\nslipway: outcome exited 0\n'
elif [ -z "$ran" ] && [ ! -e "$a/lock" ]; then
	rm -rf "$w"
	printf '\nslipway: retry\n'
else
	printf '\nslipway: attach\n'
fi
