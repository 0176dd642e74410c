# shellcheck shell=sh source=common.sh
# Usage: read PID_FILE FILE
#        write PID_FILE FILES UID MAIN_DIR STREAM_DIR REMOVED COMMAND..., with the contents on stdin
# Reads one file of nginx's configuration, or replaces and removes some. FILES and REMOVED have a file on each line.
# The line "# next" follows each content, and "# end" follows them all.

PATH=$PATH:/usr/sbin:/usr/local/sbin:/sbin
verb=$1 pid_file=$2
newline='
'

# beside sets $was and $new for a file. They are hidden, since nginx may include all else in the folder.
# $was exists from a change until nginx has loaded it. It holds the former content, and is empty if there was none.
beside() { was=${1%/*}/.${1##*/}.was new=${1%/*}/.${1##*/}.new; }

# running sets $master. A file left by a crash may have the ID of any other process.
running() {
	master=
	{ read -r master <"$pid_file"; } 2>/dev/null
	case $master in '' | *[!0-9]*) return 1 ;; esac
	identify "$master" && { [ ! -r "/proc/$master/cmdline" ] || grep -q 'master process' "/proc/$master/cmdline"; }
}

if [ "$verb" = read ]; then
	file=$3 state=stopped
	beside "$file"
	! running || state=running
	[ ! -e "$was" ] || state="$state unloaded"
	[ ! -d "${file%/*}" ] || [ -x "${file%/*}" ] || fail "${file%/*} is closed to this user; set ssh.sudo"
	for source in "$file" "$was"; do
		[ -s "$source" ] || continue
		[ -r "$source" ] || fail "$source is closed to this user; set ssh.sudo"
		say present "$state"
		cat "$source"
		exit
	done
	say absent "$state"
	exit
fi

files=$3 uid=$4 hook=$5/slipway-stream.conf stream_dir=$6 removed=$7
shift 7
input=$(cat)
case $input in *"# end") ;; *) fail "the configuration did not arrive whole" ;; esac
# From here on, a lost connection must not leave the work half done.
trap '' HUP PIPE
umask 022
IFS=$newline
set -f
# Other clusters may use this nginx too.
if [ -r "$pid_file" ] && command -v flock >/dev/null; then exec 9<"$pid_file" && flock 9; fi

changed=

# put FILE CONTENT replaces a file in one step, or removes it.
put() {
	beside "$1"
	mkdir -p "${1%/*}" && [ -w "${1%/*}" ] || finish undo "" "cannot write to ${1%/*}; set ssh.sudo"
	if [ -e "$was" ]; then :; elif [ -e "$1" ]; then ln "$1" "$was"; else true >"$was"; fi || finish undo "" "cannot keep a copy of $1"
	changed=$changed$1$newline
	if [ -z "$2" ]; then rm -f "$1"; else printf %s "$2" >"$new" && mv -f "$new" "$1"; fi || finish undo "" "cannot write $1"
}

# finish keep|undo ANSWER [TEXT]
finish() {
	for each in $changed; do
		beside "$each"
		if [ "$1" = undo ] && [ -s "$was" ]; then mv -f "$was" "$each"; elif [ "$1" = undo ]; then rm -f "$each"; fi
		rm -f "$was" "$new"
	done
	[ -e "$hook" ] || [ "${stream_dir##*/}" != slipway-stream.d ] || rmdir "$stream_dir" 2>/dev/null
	[ -n "$2" ] || fail "$3"
	say "$2"
	printf '%s\n' "$3"
	exit
}

# tested sets $dump to the whole configuration, which may hold secrets and so stays here.
tested() {
	dump=$("$@" -T 2>/dev/null) || finish undo rejected "$("$@" -t 2>&1 | grep -v -e '\[warn\]' -e 'test failed$')"
}

included() { case $dump in *"# configuration file $file:"*) ;; *) false ;; esac }

# workers prints the master's children that still take connections.
workers() {
	set +f
	grep -l "^PPid:[[:space:]]*$master\$" /proc/[0-9]*/status 2>/dev/null | while IFS=/ read -r _ _ child _; do
		! grep -q 'worker process' "/proc/$child/cmdline" 2>/dev/null || grep -q 'shutting down' "/proc/$child/cmdline" 2>/dev/null || echo "$child"
	done
}

# reloaded waits until the old workers have stopped taking connections. A test passes even if
# the port is taken, and nginx then just keeps the old workers.
reloaded() {
	old=$(workers) napped=0
	kill -HUP "$master" || finish undo "" "cannot signal nginx; set ssh.sudo"
	while [ -n "$old" ] && [ "$napped" -lt 100 ]; do
		nap
		old=$(workers | grep -Fx -e "$old")
	done
	[ -z "$old" ]
}

# retry_at_boot PROGRAM has systemd start nginx again after a failure, if a site listens on a single address. At boot
# that address may come after nginx, which then cannot bind it.
retry_at_boot() {
	unit=${1##*/}.service single='^[[:space:]]*listen ([0-9]+\.|\[[0-9a-f])'
	drop_in=/etc/systemd/system/$unit.d/10-slipway.conf
	# The unit may be that of another nginx.
	case $(systemctl show --property PIDFile --value "$unit") in "$pid_file" | "${pid_file#/var}") ;; *) return 0 ;; esac
	if printf %s "$content" | grep -Eq "$single"; then
		[ "$(systemctl show --property Restart --value "$unit")" = no ] || return 0
		mkdir -p "${drop_in%/*}" && printf '[Service]\nRestart=on-failure\nRestartSec=5\n' >"$drop_in" || return
	elif [ -e "$drop_in" ] && ! printf %s "$dump" | grep -Eq "$single"; then
		rm "$drop_in"
		rmdir "${drop_in%/*}"
	else
		return 0
	fi
	systemctl daemon-reload
} >/dev/null 2>&1

for file in $removed; do
	beside "$file"
	if [ -s "$file" ]; then source=$file; else source=$was; fi
	! grep -qs "^# slipway/uid=$uid " "$source" || put "$file" ""
done
# All the files listen on the same address, so the last content is enough for retry_at_boot.
content=
for file in $files; do
	content=$(printf '%s\n' "$input" | sed '/^# next$/,$d') || finish undo "" "cannot write $file"
	put "$file" "$content$newline"
	input=$(printf '%s\n' "$input" | sed '1,/^# next$/d')
done
# The stream block goes with its last file.
if grep -Fqs "\"$stream_dir/*.conf\"" "$hook" && ! (set +f && ls "$stream_dir"/*.conf) >/dev/null 2>&1; then
	put "$hook" ""
fi
if ! command -v "$1" >/dev/null; then
	[ -n "$files" ] || finish keep stopped
	finish undo missing
fi
tested "$@"
for file in $files; do
	if ! included && [ "${file%/*}" = "$stream_dir" ] && [ -d "${hook%/*}" ] && [ ! -e "$hook" ]; then
		put "$hook" "stream { include \"$stream_dir/*.conf\"; }$newline"
		tested "$@"
	fi
	included || finish undo ignored "$file"
done
retry_at_boot "$1"
running || finish keep stopped
reloaded && finish keep running
# A master that was only slow must not be left with what is about to be undone.
trap 'kill -HUP "$master"' EXIT
finish undo unloaded
