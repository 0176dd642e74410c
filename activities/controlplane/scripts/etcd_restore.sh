# shellcheck shell=sh source=common.sh disable=SC2154
# Usage: describe | stage TOKEN MEMBERS | halt | resume | swap TOKEN, as root. For stage, the snapshot is on stdin.
# Each can be repeated. The data that is replaced stays as member.before-TOKEN.

PATH=$PATH:/usr/local/sbin:/usr/local/bin
umask 077
manifests=/etc/kubernetes/manifests parked=/etc/kubernetes/slipway/parked
pods='kube-apiserver kube-controller-manager kube-scheduler etcd'
manifest=$manifests/etcd.yaml
[ -e "$manifest" ] || manifest=$parked/etcd.yaml
flag() { sed -n "s/^ *- --$1=//p" "$manifest"; }
name=$(flag name) peer=$(flag initial-advertise-peer-urls) data=$(flag data-dir)
[ -n "$name" ] && [ -n "$peer" ] && [ -d "$data" ] || fail "$manifest does not describe an etcd of kubeadm's"
staged=$data/restore

running() { grep -qsxE 'etcd|kube-apiserver|kube-controller|kube-scheduler' /proc/[0-9]*/comm; }

unpark() {
	for pod in $pods; do
		[ ! -e "$parked/$pod.yaml" ] || mv "$parked/$pod.yaml" "$manifests/" || exit
	done
}

case $1 in
describe)
	say "$name=$peer"
	;;
stage)
	rm -rf "$staged" && mkdir "$staged" && cat >"$staged/snapshot.db" || exit
	image=$(sed -n 's/^ *image: *//p' "$manifest")
	# A revision far ahead, with all before it compacted, makes every watcher list afresh.
	said=$(ctr -n k8s.io run --rm --mount "type=bind,src=$staged,dst=/restore,options=rbind:rw" "$image" "slipway-restore-$$" \
		etcdutl snapshot restore /restore/snapshot.db --data-dir /restore/data --name "$name" --initial-cluster "$3" \
		--initial-cluster-token "$2" --initial-advertise-peer-urls "$peer" --bump-revision 1000000000 --mark-compacted 2>&1 </dev/null) || {
		rm -rf "$staged"
		fail "etcdutl could not restore the snapshot: $(printf '%s\n' "$said" | tail -n 2)"
	}
	rm "$staged/snapshot.db" && sync || exit
	say staged
	;;
halt)
	mkdir -p "$parked" || exit
	for pod in $pods; do
		[ ! -e "$manifests/$pod.yaml" ] || mv "$manifests/$pod.yaml" "$parked/" || exit
	done
	while running && [ "$napped" -lt 300 ]; do nap; done
	if running; then say waiting; else say halted; fi
	;;
swap)
	if [ -d "$staged/data/member" ]; then
		! running || fail "etcd or the API server still runs"
		[ ! -d "$data/member" ] || mv "$data/member" "$data/member.before-$2" || exit
		mv "$staged/data/member" "$data/member" && sync || exit
	fi
	rm -rf "$staged"
	unpark
	say swapped
	;;
resume)
	rm -rf "$staged"
	unpark
	say resumed
	;;
esac
