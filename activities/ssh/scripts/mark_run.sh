# shellcheck shell=sh source=common.sh disable=SC2154
# Checks and replaces the mark of the last run that changed the cluster. Follows common.sh.
# It needs $dir, $mark (the run's own, or empty), $known (the state's marks, or "any") and $forgotten_until.

# accept FILE ends the script unless the state knows the mark in the file, which it leaves in $found.
accept() {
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

# leave_mark lets only one of two states that start together through: whoever creates mark.next.
leave_mark() {
	accept "$dir/mark"
	[ -n "$mark" ] && [ "$found" != "$mark" ] || return 0
	# The shell's own echo would not say why it has failed.
	until complaint=$( (set -C && echo "$mark" | cat >"$dir/mark.next") 2>&1); do
		accept "$dir/mark.next"
		accept "$dir/mark"
		if [ "$napped" -ge 30 ]; then
			[ -s "$dir/mark.next" ] || rm -f "$dir/mark.next"
			fail "cannot write to $dir (${complaint##*: }); make room on the host, or make the folder writable"
		fi
		# A file that stays, and is empty or this state's own, was left by a crash.
		[ "$napped" -lt 10 ] || rm -f "$dir/mark.next"
		nap
	done
	locked=yes
	accept "$dir/mark"
	mv -f "$dir/mark.next" "$dir/mark" || exit
}
