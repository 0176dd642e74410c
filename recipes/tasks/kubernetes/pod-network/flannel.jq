# Flannel's objects, as one list for kubectl. $image, $subnet, $endpoint and $start are arguments.

def named($kind; $version; $name): {apiVersion: $version, kind: $kind, metadata: {name: $name, labels: {"k8s-app": "flannel"}}};
def namespaced($kind; $version; $name): named($kind; $version; $name) * {metadata: {namespace: "kube-flannel"}};
def rbac: "rbac.authorization.k8s.io";
def field($name; $path): {name: $name, valueFrom: {fieldRef: {fieldPath: $path}}};
def network: {Network: $subnet, Backend: {Type: "vxlan"}} | tojson;

def pod: {
	serviceAccountName: "flannel",
	hostNetwork: true,
	priorityClassName: "system-node-critical",
	nodeSelector: {"kubernetes.io/os": "linux"},
	tolerations: [{operator: "Exists"}],
	containers: [{
		name: "flannel",
		image: $image,
		# Kubernetes would expand $(NAME) and $$ in the script.
		command: ["sh", "-euc", ($start | gsub("\\$"; "$$"))],
		env: [field("POD_NAME"; "metadata.name"), field("POD_NAMESPACE"; "metadata.namespace"), field("NODE_IP"; "status.hostIP"),
			{name: "EVENT_QUEUE_DEPTH", value: "5000"},
			# The API's Service works only once kube-proxy does.
			{name: "KUBERNETES_SERVICE_HOST", value: ($endpoint | sub(":[0-9]+$"; "") | ltrimstr("[") | rtrimstr("]"))},
			{name: "KUBERNETES_SERVICE_PORT", value: ($endpoint | sub(".*:"; ""))}],
		resources: {requests: {cpu: "100m", memory: "50Mi"}},
		securityContext: {capabilities: {add: ["NET_ADMIN", "NET_RAW"]}},
		volumeMounts: [
			{name: "config", mountPath: "/etc/kube-flannel"},
			{name: "run", mountPath: "/run/flannel"},
			{name: "cni", mountPath: "/etc/cni/net.d"},
			{name: "xtables-lock", mountPath: "/run/xtables.lock"}
		]
	}],
	volumes: [
		{name: "config", configMap: {name: "flannel"}},
		{name: "run", emptyDir: {}},
		{name: "cni", hostPath: {path: "/etc/cni/net.d", type: "DirectoryOrCreate"}},
		{name: "xtables-lock", hostPath: {path: "/run/xtables.lock", type: "FileOrCreate"}}
	]
};

{apiVersion: "v1", kind: "List", items: [
	named("Namespace"; "v1"; "kube-flannel") * {metadata: {labels: {"pod-security.kubernetes.io/enforce": "privileged"}}},
	namespaced("ServiceAccount"; "v1"; "flannel"),
	named("ClusterRole"; rbac + "/v1"; "flannel") + {rules: [
		{apiGroups: [""], resources: ["pods"], verbs: ["get"]},
		{apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch"]},
		{apiGroups: [""], resources: ["nodes/status"], verbs: ["patch"]}
	]},
	named("ClusterRoleBinding"; rbac + "/v1"; "flannel") + {
		roleRef: {apiGroup: rbac, kind: "ClusterRole", name: "flannel"},
		subjects: [{kind: "ServiceAccount", name: "flannel", namespace: "kube-flannel"}]
	},
	namespaced("ConfigMap"; "v1"; "flannel") + {data: {"net-conf.json": network}},
	namespaced("DaemonSet"; "apps/v1"; "flannel") + {spec: {
		selector: {matchLabels: {"k8s-app": "flannel"}},
		template: {metadata: {labels: {"k8s-app": "flannel"}}, spec: pod}
	}}
]}
