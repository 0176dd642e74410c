# Traefik's objects. $image is an argument, and the other parameters come from the environment.
include "objects";

def json($name; $default): env["PARAM_" + $name] // "" | if . == "" then $default else fromjson end;
def networking: "networking.k8s.io";
def ping: {httpGet: {path: "/ping", port: 8080}};

def trusting: json("TRUSTED_PROXIES"; []) | select(length > 0) | join(",") as $proxies
	| "--entrypoints.\("web", "websecure").\("proxyprotocol", "forwardedheaders").trustedips=\($proxies)";

def pod: {
	serviceAccountName: "traefik",
	priorityClassName: "system-cluster-critical",
	nodeSelector: (json("NODE_SELECTOR"; {}) | map_values(tostring)),
	securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532},
	containers: [{
		name: "traefik",
		image: $image,
		args: ([
			"--entrypoints.web.address=:8000", "--entrypoints.websecure.address=:8443", "--entrypoints.websecure.http.tls=true",
			"--entrypoints.traefik.address=:8080", "--ping=true", "--providers.kubernetesingress=true", "--global.checknewversion=false",
			trusting, json("ARGS"; [])[]
		] | map(literal)),
		ports: [{name: "web", containerPort: 8000, hostPort: 80}, {name: "websecure", containerPort: 8443, hostPort: 443}],
		readinessProbe: ping,
		livenessProbe: (ping + {initialDelaySeconds: 10}),
		resources: {requests: {cpu: "100m", memory: "64Mi"}},
		securityContext: unprivileged
	}]
};

list(
	# Host ports are more than the baseline standard allows.
	object("Namespace"; "v1"; "traefik") * {metadata: {labels: {"pod-security.kubernetes.io/enforce": "privileged"}}},
	account("traefik"; "traefik"; [
		allow(""; ["services", "secrets", "nodes", "namespaces"]; reading),
		allow("discovery.k8s.io"; ["endpointslices"]; reading),
		allow(networking; ["ingresses", "ingressclasses"]; reading),
		allow(networking; ["ingresses/status"]; ["update"])
	]),
	object("IngressClass"; networking + "/v1"; "traefik") * {
		metadata: {annotations: {"ingressclass.kubernetes.io/is-default-class": "true"}},
		spec: {controller: "traefik.io/ingress-controller"}
	},
	workload("DaemonSet"; "traefik"; "traefik"; pod)
)
