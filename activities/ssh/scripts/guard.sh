# shellcheck shell=sh source=conclude.sh disable=SC2154,SC2016,SC2034,SC1091
# What follows the script of a task that has a health check or a rollback.sh. It is the supervisor's, so it needs no worker.

# launch [PHASE] starts the script, its health check or its rollback.sh.
launch() {
	if [ "${alone-}${1-}" = yes ]; then
		# One script can lead its own group, with no shell between.
		(detach=$setsid && set -- "$work" '' && . "$work/env") </dev/null >>log 2>&1 &
	else
		$setsid sh -c 'detach=; . "$1/env"' slipway "$work" "${1-}" </dev/null >>log 2>&1 &
	fi
	script=$!
	if identify "$script"; then echo "$identity" >leader; fi
}

# collect sets $code to how that ended, whatever signals come meanwhile.
collect() {
	interrupted=yes
	while [ -n "$interrupted" ]; do
		interrupted=
		wait "$script"
		code=$?
	done
}

# within SECONDS PHASE succeeds if the phase does, in that time.
within() {
	trap 'interrupted=yes' USR1
	launch "$2"
	(sleep "$1" && { kill -KILL "-$script" || kill -KILL "$script"; }) &
	timer=$!
	collect
	kill "$timer"
	[ "$code" = 0 ]
}

# confirmed succeeds if a worker gets in over a new connection in time. Whoever renames the file decides.
confirmed() {
	echo >unconfirmed
	napped=0
	while [ "$napped" -lt "$confirm_wait" ] && [ -e unconfirmed ]; do nap; done
	! mv unconfirmed expired
}

# roll_back CAUSE leaves $code as it is.
roll_back() {
	failure=$code
	echo "slipway: rolling back" >>log
	if within "$timeout" rollback; then echo "$1 done" >verdict; else echo "$1 failed" >verdict; fi
	code=$failure
}

# guard judges the script by $code, its check and the worker's confirmation. A host that is cut off goes back even if nothing else would make it.
guard() {
	cause=script
	if [ "$code" = 0 ] && [ "$health_timeout" -gt 0 ] && ! within "$health_timeout" health; then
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
