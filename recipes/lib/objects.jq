# What the add-ons' objects are made of. Each add-on has a copy of this file. The copies are alike.

def rbac: "rbac.authorization.k8s.io";
def object($kind; $version; $name): {apiVersion: $version, kind: $kind, metadata: {name: $name}};
def object($kind; $version; $namespace; $name): object($kind; $version; $name) * {metadata: {namespace: $namespace}};
def list(objects): {apiVersion: "v1", kind: "List", items: [objects]};

def secret($namespace; $name; $values): object("Secret"; "v1"; $namespace; $name) + {data: ($values | map_values(@base64))};
def from_secret($name; $secret; $key): {name: $name, valueFrom: {secretKeyRef: {name: $secret, key: $key}}};
def from_field($name; $path): {name: $name, valueFrom: {fieldRef: {fieldPath: $path}}};

def allow($group; $resources; $verbs): {apiGroups: [$group], resources: $resources, verbs: $verbs};
def reading: ["get", "list", "watch"];

# A service account, with a role of its own that holds throughout the cluster.
def account($namespace; $name; $rules):
	object("ServiceAccount"; "v1"; $namespace; $name),
	object("ClusterRole"; rbac + "/v1"; $name) + {rules: $rules},
	object("ClusterRoleBinding"; rbac + "/v1"; $name) + {
		roleRef: {apiGroup: rbac, kind: "ClusterRole", name: $name},
		subjects: [{kind: "ServiceAccount", namespace: $namespace, name: $name}]
	};

def workload($kind; $namespace; $name; $pod): {"app.kubernetes.io/name": $name} as $labels
	| object($kind; "apps/v1"; $namespace; $name) + {spec: {selector: {matchLabels: $labels}, template: {metadata: {labels: $labels}, spec: $pod}}};

# A pod reads a Secret into its environment only when it starts, so a new value must make a new pod.
def restarted_by($revision): . * {spec: {template: {metadata: {annotations: {"slipway/secret-revision": $revision}}}}};

def unprivileged: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: ["ALL"]}, seccompProfile: {type: "RuntimeDefault"}};

# Kubernetes would expand $(NAME) and $$ in an argument or a variable.
def literal: gsub("\\$"; "$$");
