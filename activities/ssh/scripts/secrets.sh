# shellcheck shell=sh source=common.sh disable=SC2154,SC2094
# Hides secrets in an attempt's log. Follows common.sh in the scripts that need it.

newline='
'

# learn_secrets sets $secrets to the lines to hide: the worker's, and the script's own secret outputs.
learn_secrets() {
	secrets=
	for file in "$work/masks" "$work"/secret-outputs/* "$work"/secret-outputs/.[!.]*; do
		[ -f "$file" ] || continue
		while IFS= read -r secret || [ -n "$secret" ]; do
			if [ "$file" = "$work/masks" ] || [ "${#secret}" -ge 4 ]; then secrets=$secrets$secret$newline; fi
		done <"$file"
	done
}

# hide SECRET... puts stars in $line.
hide() {
	for secret; do
		hidden=
		while case $line in *"$secret"*) true ;; *) false ;; esac do
			hidden="$hidden${line%%"$secret"*}***" line=${line#*"$secret"}
		done
		line=$hidden$line
	done
}

# hide_coloured SECRET... does the same where escape sequences run through a secret. Such a line loses them.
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
	# shellcheck disable=SC2086 # Splitting into lines is the point.
	set -- $secrets
	while IFS= read -r line || { [ -n "$line" ] && [ "$extent" = all ]; }; do
		hide "$@"
		case $line in *"$escape"*) hide_coloured "$@" ;; esac
		printf '%s\n' "$line"
	done
)

# scrub rewrites the log for good. That is slow, so grep is asked first whether there is any need.
# Either way the log becomes a new file: a daemon that the script has left still writes to the old one.
scrub() {
	learn_secrets
	[ -n "$secrets" ] || return 0
	printf '%s\033\n' "$secrets" | grep -qFf /dev/stdin log
	if [ $? = 1 ]; then cat; else mask all; fi <log >log.masked && mv -f log.masked log && return
	rm -f log log.masked
}
