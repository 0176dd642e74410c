# shellcheck shell=sh source=common.sh disable=SC2154
# These functions check and replace the mark of the last run that changed the cluster.
# They need $dir, $mark (the run's own, or empty), $known (the state's marks, or "any") and $forgotten_until.

# require_known FILE ends the script unless the state knows the mark in the file, which it leaves in $found.
require_known() {
	found=
	{ read -r found <"$1"; } 2>/dev/null
	case " $known " in " any " | *" $found "*) return ;; esac
	case ${found%%-*} in
	'') [ -n "$found" ] || return 0 ;;
	*[!0-9]*) ;;
	*) [ "${found%%-*}" -gt "$forgotten_until" ] || return 0 ;;
	esac
	[ -z "${locked-}" ] || rm -f "$dir/mark.next"
	say overtaken "$found"
	exit
}

# write_mark writes the run's mark. If two copies of a state start together, only the one that creates mark.next goes on.
write_mark() {
	require_known "$dir/mark"
	[ -n "$mark" ] && [ "$found" != "$mark" ] || return 0
	# The shell's own echo would not say why it has failed.
	until complaint=$( (set -C && echo "$mark" | cat >"$dir/mark.next") 2>&1); do
		require_known "$dir/mark.next"
		require_known "$dir/mark"
		if [ "$napped" -ge 30 ]; then
			[ -s "$dir/mark.next" ] || rm -f "$dir/mark.next"
			fail "cannot write to $dir (${complaint##*: }); make room on the host, or make the folder writable"
		fi
		# A file that stays, and is empty or this state's own, was left by a crash.
		[ "$napped" -lt 10 ] || rm -f "$dir/mark.next"
		nap
	done
	locked=yes
	require_known "$dir/mark"
	mv -f "$dir/mark.next" "$dir/mark" || exit
}
