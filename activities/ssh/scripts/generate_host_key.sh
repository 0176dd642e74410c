# shellcheck shell=sh source=common.sh
# Usage: SSH_CONFIG_DIR, as root.
# Reports that cloud-init is still running, or else generates a host key and reports its public half.

report=$(cloud-init status 2>&1 </dev/null)
case $report in
*"status: error"*) fail "cloud-init failed; see /var/log/cloud-init-output.log on the server" ;;
*"status: running"* | *"status: not "*)
	say booting
	exit
	;;
esac

next=$1/slipway_next_host_key
if [ ! -s "$next.pub" ]; then
	rm -f "$next"
	ssh-keygen -q -t ed25519 -N '' -f "$next" </dev/null || exit
fi
read -r public <"$next.pub"
say key "$public"
