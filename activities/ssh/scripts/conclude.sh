# shellcheck shell=sh source=secrets.sh disable=SC2154
# These functions end an attempt. They run in its folder, and need secrets.sh, $dir, $work and the work folder's
# settings.

# grab NUMBER PATH copies a file to fetch. It takes one byte more than is allowed, so that the worker notices a file
# that is too large. The settings of existing work folders call it by this name.
grab() {
	expand "$2"
	case $expanded in /*) ;; *) expanded=$work/$last_part/$expanded ;; esac
	[ -d "$work/fetched" ] || mkdir "$work/fetched"
	[ ! -f "$expanded" ] || head -c 65537 <"$expanded" >"$work/fetched/$1" || rm -f "$work/fetched/$1"
}

# collect_results copies what the script has produced to the folder results, following symbolic links.
collect_results() {
	fetch
	for kind in outputs secret-outputs fetched; do
		for file in "$work/$kind"/* "$work/$kind"/.[!.]*; do
			[ -e "$file" ] || [ -h "$file" ] || continue
			[ -d results ] || mkdir -m 700 results
			trouble=$(cp -RL "$work/$kind" results/ 2>&1) || echo "$trouble" >results/unreadable
			break
		done
	done
}

# mark set|refresh|clear|keep changes the task's completion marker.
mark() {
	if [ "$1" = clear ]; then
		rm -f "$dir/done/$task"
	elif [ "$1" = set ] || { [ "$1" = refresh ] && [ -e "$dir/done/$task" ]; }; then
		[ -d "$dir/done" ] || mkdir -m 700 "$dir/done"
		echo "$completion" >"$dir/done/$task"
	fi
}

# conclude OUTCOME CODE writes the exit marker. The work folder of a failed attempt stays for debugging, without
# its secrets.
conclude() {
	mask_log
	marking=$on_success
	if [ "$1 $2" = "exited 0" ]; then collect_results; else marking=$on_failure keep=yes; fi
	if [ -z "$keep" ]; then
		rm -rf "$work"
	else
		remove_rendered_secrets
		rm -rf "$work/env" "$work/masks" "$work/outputs" "$work/secret-outputs" "$work/fetched"
	fi
	# The markers come last, so that there is room for them on a disk that the script has filled.
	mark "$marking"
	echo "$1 $2 $boot" >./exit
}
