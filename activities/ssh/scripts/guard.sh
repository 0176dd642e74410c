# shellcheck shell=sh source=conclude.sh disable=SC2154,SC2016,SC2034,SC1091
# These functions run a task's script, and then its health check and its rollback.sh. They are part of the supervisor, so
# they need no worker.

# launch [PHASE] starts the script, its health check or its rollback.sh.
launch() {
	if [ "${alone-}${1-}" = yes ]; then
		# A single script can lead its own process group, without a shell in between.
		(detach=$setsid && set -- "$work" '' && . "$work/env") </dev/null >>log 2>&1 &
	else
		$setsid sh -c 'detach=; . "$1/env"' slipway "$work" "${1-}" </dev/null >>log 2>&1 &
	fi
	script=$!
	if identify "$script"; then echo "$identity" >leader; fi
}

# await_exit sets $code to the exit code of what was launched. A signal does not end the wait.
await_exit() {
	interrupted=yes
	while [ -n "$interrupted" ]; do
		interrupted=
		wait "$script"
		code=$?
	done
}

# run_phase SECONDS PHASE succeeds if the phase succeeds within that time.
run_phase() {
	trap 'interrupted=yes' USR1
	launch "$2"
	(sleep "$1" && { kill -KILL "-$script" || kill -KILL "$script"; }) &
	timer=$!
	await_exit
	kill "$timer"
	[ "$code" = 0 ]
}

# confirmed succeeds if a worker logs in over a new connection in time. Both sides try to rename the file unconfirmed,
# and only one can.
confirmed() {
	echo >unconfirmed
	napped=0
	while [ "$napped" -lt "$confirm_wait" ] && [ -e unconfirmed ]; do nap; done
	! mv unconfirmed expired
}

# roll_back CAUSE runs rollback.sh, records how that ended, and leaves $code as it is.
roll_back() {
	failure=$code
	echo "slipway: rolling back" >>log
	if run_phase "$timeout" rollback; then echo "$1 done" >verdict; else echo "$1 failed" >verdict; fi
	code=$failure
}

# guard updates $code from the health check and the worker's confirmation, and rolls back if it must. A host that gets no
# confirmation rolls back even if the task does not roll back on failure.
guard() {
	cause=script
	if [ "$code" = 0 ] && [ "$health_timeout" -gt 0 ] && ! run_phase "$health_timeout" health; then
		cause=health
		echo health >verdict
	fi
	if [ "$code" != 0 ] && [ -n "$undo_failure" ]; then
		roll_back "$cause"
	elif [ "$confirm_wait" -gt 0 ] && ! confirmed; then
		code=1
		roll_back unconfirmed
	fi
}
