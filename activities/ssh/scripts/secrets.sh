# shellcheck shell=sh source=common.sh disable=SC2154,SC2094
# These functions hide secrets in an attempt's log.

newline='
'

# load_secrets sets $secrets to the lines to hide: the worker's, and the script's own secret outputs.
load_secrets() {
	secrets=
	for file in "$work/masks" "$work"/secret-outputs/* "$work"/secret-outputs/.[!.]*; do
		[ -f "$file" ] || continue
		while IFS= read -r secret || [ -n "$secret" ]; do
			if [ "$file" = "$work/masks" ] || [ "${#secret}" -ge 4 ]; then secrets=$secrets$secret$newline; fi
		done <"$file"
	done
}

# hide SECRET... replaces the secrets in $line with stars.
hide() {
	for secret; do
		hidden=
		while case $line in *"$secret"*) true ;; *) false ;; esac do
			hidden="$hidden${line%%"$secret"*}***" line=${line#*"$secret"}
		done
		line=$hidden$line
	done
}

# hide_coloured SECRET... also hides secrets that escape sequences interrupt. Such a line loses its sequences.
hide_coloured() {
	coloured=$line plain=
	while case $line in *"$escape"*) true ;; *) false ;; esac do
		plain=$plain${line%%"$escape"*} line=${line#*"$escape"}
		case $line in \[* | \(*) line=${line#*[A-Za-z]} ;; esac
	done
	plain=$plain$line
	line=$plain
	hide "$@"
	[ "$line" != "$plain" ] || line=$coloured
}

# mask copies stdin with the secrets hidden. It holds back an unfinished line, which may end
# in half a secret, unless its argument is "all".
mask() (
	extent=$1 IFS=$newline escape=$(printf '\033')
	set -f
	# shellcheck disable=SC2086 # The value is meant to be split into lines.
	set -- $secrets
	while IFS= read -r line || { [ -n "$line" ] && [ "$extent" = all ]; }; do
		hide "$@"
		case $line in *"$escape"*) hide_coloured "$@" ;; esac
		printf '%s\n' "$line"
	done
)

# mask_log rewrites the log with the secrets hidden. That is slow, so grep first checks whether it has any.
# Either way the log becomes a new file, because a daemon that the script has started may still write to the old one.
mask_log() {
	load_secrets
	[ -n "$secrets" ] || return 0
	printf '%s\033\n' "$secrets" | grep -qFf /dev/stdin log
	if [ $? = 1 ]; then cat; else mask all; fi <log >log.masked && mv -f log.masked log && return
	rm -f log log.masked
}
