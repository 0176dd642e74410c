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

# mask copies stdin with the secrets hidden. It holds back an unfinished line, which may end
# in half a secret, unless its argument is "all".
mask() (
	extent=$1 IFS=$newline
	set -f
	# shellcheck disable=SC2086 # Splitting into lines is the point.
	set -- $secrets
	while IFS= read -r line || { [ -n "$line" ] && [ "$extent" = all ]; }; do
		for secret; do
			hidden=
			while case $line in *"$secret"*) true ;; *) false ;; esac do
				hidden="$hidden${line%%"$secret"*}***" line=${line#*"$secret"}
			done
			line=$hidden$line
		done
		printf '%s\n' "$line"
	done
)

# scrub rewrites the log for good. That is slow, so grep is asked first whether there is any need.
scrub() {
	learn_secrets
	[ -n "$secrets" ] || return 0
	printf %s "$secrets" | grep -qFf /dev/stdin log
	[ $? != 1 ] || return 0
	{ mask all <log >log.masked && mv -f log.masked log; } || rm -f log log.masked
}
