# The cloud controller manager's objects. $image, $network and $revision are arguments.
include "objects";

def name: "hcloud-cloud-controller-manager";

def pod: {
	serviceAccountName: name,
	# It must start before nodes are initialised, and so before there is a pod network or DNS.
	hostNetwork: true,
	dnsPolicy: "Default",
	priorityClassName: "system-cluster-critical",
	nodeSelector: {"node-role.kubernetes.io/control-plane": ""},
	tolerations: [
		{key: "node.cloudprovider.kubernetes.io/uninitialized", operator: "Exists"},
		{key: "node-role.kubernetes.io/control-plane", operator: "Exists"},
		{key: "node.kubernetes.io/not-ready", operator: "Exists", effect: "NoSchedule"}
	],
	containers: [{
		name: "manager",
		image: $image,
		args: ["--cloud-provider=hcloud", "--allow-untagged-cloud", "--leader-elect=false", "--webhook-secure-port=0"],
		env: ([from_secret("HCLOUD_TOKEN"; "hcloud-ccm"; "token")] + if $network == "" then [] else [
			{name: "HCLOUD_NETWORK", value: $network},
			{name: "HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP", value: "true"},
			# The pod network carries its own traffic, and the network's routes are the spec's.
			{name: "HCLOUD_NETWORK_ROUTES_ENABLED", value: "false"}
		] end),
		resources: {requests: {cpu: "100m", memory: "50Mi"}}
	}]
};

list(
	account("kube-system"; name; [
		allow(""; ["nodes"]; reading + ["patch", "update", "delete"]),
		allow(""; ["services"]; reading + ["patch", "update"]),
		allow(""; ["nodes/status", "services/status"]; ["patch", "update"]),
		allow(""; ["events"]; ["create", "patch", "update"]),
		allow(""; ["configmaps"]; reading) + {resourceNames: ["extension-apiserver-authentication"]},
		allow("authentication.k8s.io"; ["tokenreviews"]; ["create"]),
		allow("authorization.k8s.io"; ["subjectaccessreviews"]; ["create"])
	]),
	# With no leader election, two must never run at once.
	(workload("Deployment"; "kube-system"; name; pod) * {spec: {strategy: {type: "Recreate"}}} | restarted_by($revision))
)
