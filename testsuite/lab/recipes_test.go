//go:build lab

package lab_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecipesPrepareAServer(t *testing.T) {
	r := newFixture(t)
	n := r.newNode("one", "control-plane", "198.18.0.1:6443")

	// Another program holds apt's lock until the recipe prints that it is waiting.
	output := r.on("one", n.setup("base", nil)+`: >log
python3 -c '
import fcntl, time
lock = open("/var/lib/apt/lists/lock", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
open("locked", "w")
while "Waiting" not in open("log").read(): time.sleep(0.1)
print("released")' &
until [ -e locked ]; do sleep 0.1; done
sh install.sh >log 2>&1 && wait $! && jq -n 1`)
	assert.Equal(t, "released\n1", output)
	n.refuses("base", "update", params{"packages": `["-o=x"]`}, "a list of package names")
	n.refuses("base", "update", params{"sysctls": `{"net.core.somaxconn": "1\nnet.x = 2"}`}, "the parameter sysctls")
	n.run("base", "update", params{"sysctls": `{"net.core.somaxconn": 5000}`})
	assert.Equal(t, "5000", r.on("one", "sysctl -n net.core.somaxconn"))

	n.refuses("containerd", "install", params{"version": ""}, "the parameter version of containerd")
	n.refuses("containerd", "install", params{"sha256": `{"runc-s390x": "0"}`}, "the 64 digits for containerd-")
	zeros := strings.Repeat("0", 64)
	wrongSums := fmt.Sprintf(`{"containerd-amd64": %q, "containerd-arm64": %[1]q}`, zeros)
	n.refuses("containerd", "install", params{"sha256": wrongSums}, "it was not installed")

	// Install from a mirror, first with a file that does not match its publisher's checksum.
	r.on("one", `cp -R /opt/bundle/containerd /srv/good && cp -R /srv/good /srv/bad && echo >>$(ls /srv/bad/*/*.gz) && `+
		`systemd-run --quiet busybox httpd -f -p 127.0.0.1:80 -h /srv`)
	n.refuses("containerd", "install", params{"bundle": "", "mirror": "http://127.0.0.1/bad"}, "it was not installed")
	r.on("one", "test ! -e /usr/local/bin/containerd")
	mirrored := params{
		"bundle":           "",
		"mirror":           "http://127.0.0.1/good/",
		"runc_version":     "",
		"cni_version":      "",
		"registry_mirrors": `{"lab.invalid": "http://127.0.0.1:5000"}`,
	}
	n.run("containerd", "install", mirrored)
	r.on("one", "test -x /opt/cni/bin/bridge && grep 127.0.0.1:5000 /etc/containerd/certs.d/lab.invalid/hosts.toml")

	const process = "systemctl show -P MainPID containerd"
	before := r.on("one", process)
	n.run("containerd", "update", nil)
	assert.Equal(t, before, r.on("one", process), "the same release and configuration need no restart")
	r.on("one", "test ! -e /etc/containerd/certs.d/lab.invalid/hosts.toml")
	n.run("containerd", "update", params{"sandbox_image": "a\"\nb = '$(c)"})
	assert.NotEqual(t, before, r.on("one", process))
	assert.Contains(t, r.on("one", "containerd config dump"), `sandbox_image = "a\"\nb = '$(c)"`)

	n.refuses("kubeadm", "install", params{"action": "init", "node_name": "one\n--x"}, "the parameter node_name")
	n.refuses("kubeadm", "install", params{"action": "join"}, "the parameter join_token")
	n.refuses("kubeadm", "install", params{"action": "init", "cluster_configuration": `{"netwrking": {}}`}, "netwrking")
	r.on("one", "mkdir -p /etc/kubernetes && echo theirs >/etc/kubernetes/kubelet.conf")
	n.refuses("kubeadm", "install", params{"action": "init"}, "did not put it in")
	n.run("kubeadm", "delete", nil)
	assert.Equal(t, "theirs", r.on("one", "cat /etc/kubernetes/kubelet.conf"))
}

func TestRecipesBuildAClusterThroughInterruptions(t *testing.T) {
	r := newFixture(t)
	_, endpoint := r.createBalancer(6443)
	var nodes []*node
	for _, name := range []string{"cp-1", "cp-2", "cp-3", "worker"} {
		role := "control-plane"
		if name == "worker" {
			role = "worker"
		}
		n := r.newNode(name, role, endpoint)
		n.run("base", "install", nil)
		n.run("containerd", "install", nil)
		nodes = append(nodes, n)
	}
	first := nodes[0]
	second := nodes[1]
	third := nodes[2]
	worker := nodes[3]

	start := params{"action": "init"}
	first.interrupt("install", start, "[upload-config]")
	_, err := r.Run(t.Context(), first.name, "slipway-invite worker")
	require.ErrorContains(t, err, "has not finished joining")
	assert.Contains(t, first.run("kubeadm", "install", start), "Undoing an unfinished init")
	first.run("pod-network", "install", nil)
	const identity = "get namespace kube-system -o jsonpath={.metadata.uid}"
	cluster := first.kubectl(identity)
	assert.Contains(t, first.run("kubeadm", "install", start), "in the cluster already")

	// Interrupt the join while the node is a learner whose etcd has not started, and again when it is one of two voters,
	// so that the cluster has no quorum without it.
	second.interrupt("install", first.joinParams("control-plane"), "Announced new etcd member")
	second.interrupt("install", first.joinParams("control-plane"), "[mark-control-plane]")
	join := first.joinParams("control-plane")
	require.NoError(t, r.Crash(second.name))
	require.NoError(t, r.Boot(second.name))
	r.awaitBoot(second.name)
	second.refuses("kubeadm", "install", start, "cannot start one")
	output := second.run("kubeadm", "install", join)
	assert.NotContains(t, output, "Undoing")
	assert.NotContains(t, output, join["join_token"])
	assert.NotContains(t, output, join["certificate_key"])
	r.on(second.name, "! grep -r -e "+join["join_token"]+" -e "+join["certificate_key"]+" /etc/kubernetes")

	// Interrupt the join while the node is a learner whose etcd is about to start.
	third.interrupt("install", second.joinParams("control-plane"), `Creating static Pod manifest for "etcd"`)
	third.run("kubeadm", "install", second.joinParams("control-plane"))

	worker.interrupt("install", third.joinParams("worker"), "[kubelet-start]")
	worker.interrupt("install", third.joinParams("worker"), "This node has joined")
	worker.run("kubeadm", "install", third.joinParams("worker"))
	for _, n := range nodes[1:] {
		n.run("pod-network", "install", nil)
	}
	first.kubectl("wait --for condition=Ready nodes --all")
	assert.Equal(t, cluster, third.kubectl(identity))
	assert.Equal(t, worker.kubeadm["provider_id"], first.kubectl("get node worker -o jsonpath={.spec.providerID}"))
	first.awaitVoters(3)
	checkTraffic(first, worker)

	checkUpgrade(nodes)
	checkTraffic(first, worker)

	third.run("kubeadm", "delete", nil)
	first.awaitVoters(2)
}

func (n *node) awaitVoters(count int) {
	n.t.Helper()
	const script = `cd /etc/kubernetes/pki/etcd &&
		curl -sS --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key \
		-d '{"linearizable": true}' https://127.0.0.1:2379/v3/cluster/member/list |
		jq -e '.members | length == %d and all(.isLearner | not)'`
	n.await(n.name, fmt.Sprintf(script, count))
}

// checkTraffic reaches a pod on the worker in two ways: from a pod on the control plane by the Service's name, and
// from outside by a NodePort.
func checkTraffic(plane, worker *node) {
	plane.kubectl(
		"create deployment web --image " + plane.Image + " -- sh -c 'echo hello >/tmp/index.html; exec httpd -f -h /tmp'",
	)
	port := plane.kubectl("expose deployment web --port 80 --type NodePort -o 'jsonpath={.spec.ports[0].nodePort}'")
	const runClient = `run client --image %s --restart Never --overrides '{"spec": {"nodeName": %q}}' ` +
		`-- sh -c 'until timeout 3 wget -qO- http://web; do sleep 1; done'`
	plane.kubectl(fmt.Sprintf(runClient, plane.Image, plane.name))
	plane.kubectl("logs client | grep -x hello")
	assert.Equal(plane.t, "hello",
		worker.await(worker.name, fmt.Sprintf("curl -fsm3 http://%s:%s", plane.server.PublicNet.IPv4.IP, port)))
	plane.kubectl("delete deployment/web service/web pod/client --ignore-not-found --wait=false")
}

func checkUpgrade(nodes []*node) {
	first := nodes[0]
	t := nodes[0].t
	first.refuses("kubeadm", "update", params{"api_endpoint": "10.0.0.99:6443"}, "replace the node")
	first.refuses("kubeadm", "update", params{"pod_subnet": "10.200.0.0/16"}, "podSubnet is 10.244.0.0/16")

	version := first.Versions[1]
	changed := params{
		"version": version,
		"cluster_configuration": strings.Replace(
			first.overlay("kubeadm")["cluster_configuration"],
			"{",
			`{"apiServer": {"certSANs": ["api.lab.invalid"], "extraArgs": [{"name": "event-ttl", "value": "2h"}]},`,
			1,
		),
		"kubelet_configuration":    `{"fileCheckFrequency": "2s", "maxPods": 77}`,
		"kube_proxy_configuration": `{"conntrack": {"maxPerCore": 0}, "iptables": {"syncPeriod": "41s"}}`,
	}
	first.interrupt("update", changed, "Moving new manifest")
	for _, n := range nodes {
		n.run("kubeadm", "update", changed)
		const query = "get node %s -o 'jsonpath={.status.nodeInfo.kubeletVersion} {.status.capacity.pods}'"
		first.kubectl(fmt.Sprintf(query+" | grep -x 'v%s 77'", n.name, version))
		if n.role == "control-plane" {
			own := fmt.Sprintf("--server https://%s:6443 --tls-server-name api.lab.invalid", n.server.PrivateNet[0].IP)
			assert.Contains(t, n.kubectl(own+" version"), "Server Version: v"+version)
			n.on(n.name, "pgrep -f '^kube-apiserver.*--event-ttl=2h'")
		}
	}
	assert.Contains(t, first.kubectl("-n kube-system get daemonset kube-proxy -o wide"), "kube-proxy:v"+version)
	assert.Contains(t, first.kubectl("-n kube-system get configmap kube-proxy -o yaml"), "syncPeriod: 41s")
}
