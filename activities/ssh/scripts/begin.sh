# shellcheck shell=sh
# Usage: DIR ATTEMPT, and on stdin a tar that has the work folder as attempts/ATTEMPT/work.first.
# The usual case of attempt.sh: a first start that succeeds and leaves no results. In any other, attempt.sh takes over: "afresh" if nothing has run.
# It stands alone and is short, since sh reads it a byte at a time for every attempt.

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
	printf '\nslipway: afresh\n'
else
	printf '\nslipway: again\n'
fi
