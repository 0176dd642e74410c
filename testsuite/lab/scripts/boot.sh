# shellcheck shell=sh
# Usage: FOLDER NAME DEBIAN BUNDLE, as the first process of new mount and PID namespaces.

folder=$1 name=$2 debian=$3 bundle=$4
mount -t proc proc /proc

# enter_group moves this process into a new control group below its current one, so that the same limits apply.
enter_group() {
	lab=$1/$SLIPWAY_LAB
	[ ! -d "$lab/$name" ] || find "$lab/$name" -depth -type d -delete || true
	mkdir -p "$lab/$name"
	for setting in cpuset.cpus cpuset.mems; do
		[ ! -e "$lab/$setting" ] || for group in "$lab" "$lab/$name"; do cat "$1/$setting" >"$group/$setting"; done
	done
	# By default a group gets the CPU share of one process, but the lab runs many.
	[ ! -e "$lab/cpu.shares" ] || echo 4096 >"$lab/cpu.shares"
	echo $$ >"$lab/$name/cgroup.procs"
}

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	# With cgroup v2, a group that has processes cannot pass controllers on, so the lab's is at the top.
	mkdir -p "/sys/fs/cgroup/$SLIPWAY_LAB"
	sed 's/[^ ]*/+&/g' "/sys/fs/cgroup/$SLIPWAY_LAB/cgroup.controllers" >"/sys/fs/cgroup/$SLIPWAY_LAB/cgroup.subtree_control"
	enter_group /sys/fs/cgroup
else
	groups=$(cat /proc/self/cgroup)
	while IFS=: read -r _ controller path; do
		controller=${controller#name=}
		[ ! -d "/sys/fs/cgroup/${controller:=unified}" ] || enter_group "/sys/fs/cgroup/$controller$path"
	done <<-END
		$groups
	END
fi

mount -t overlay -o "lowerdir=$debian/root,upperdir=$folder/upper,workdir=$folder/work" overlay "$folder/root"
# Each machine's nspawn keeps its own locks and sockets.
mkdir -p /run/systemd
mount -t tmpfs nspawn /run/systemd

# The machine shares the host's kernel. The sysctls that the kubelet requires, the swap list and the kernel log are
# therefore replaced with the machine's own files. For mounts in /proc, nspawn looks for the source inside the machine.
mkdir -p "$folder/root/etc/lab"
set --
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=/etc/lab/${setting##*/}
	echo "${setting#*=}" >"$folder/root$file"
	set -- "$@" "--bind=$file:/proc/sys/${setting%=*}"
done
head -n 1 /proc/swaps >"$folder/root/etc/lab/swaps"

exec env -i PATH="$PATH" SYSTEMD_NSPAWN_API_VFS_WRITABLE=network SYSTEMD_SECCOMP=0 SYSTEMD_NSPAWN_LOCK=0 \
	systemd-nspawn --boot --quiet --directory="$folder/root" --machine="$name" --register=no --keep-unit --console=read-only \
	--network-namespace-path="/run/netns/$name" --capability=all --resolv-conf=off --timezone=off --link-journal=no \
	--bind="$folder/containerd:/var/lib/containerd" --bind-ro="$bundle:/opt/bundle" --bind-ro="$debian/packages:/opt/packages" \
	--bind=/dev/null:/dev/kmsg --bind-ro=/etc/lab/swaps:/proc/swaps "$@"
