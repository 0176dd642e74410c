# The CSI driver's objects. $image, $repository, $sidecars, $default and $revision are arguments.
include "objects";

def driver: "csi.hetzner.cloud";
def storage: "storage.k8s.io";
def socket: {name: "socket", mountPath: "/run/csi"};
def host($name; $path; $type): {name: $name, hostPath: {path: $path, type: $type}};

def sidecar($name; $arguments): {
	name: ("csi-" + $name),
	image: "\($repository)/csi-\($name):v\($sidecars[$name | gsub("-"; "_")])",
	args: (["--csi-address=/run/csi/socket"] + $arguments),
	volumeMounts: [socket]
};

def plugin($role): {
	name: "driver",
	image: $image,
	args: ["-" + $role],
	env: [{name: "CSI_ENDPOINT", value: "unix:///run/csi/socket"}, from_field("KUBE_NODE_NAME"; "spec.nodeName")],
	volumeMounts: [socket]
};

def controller: {
	serviceAccountName: "hcloud-csi-controller",
	priorityClassName: "system-cluster-critical",
	containers: [
		(plugin("controller") | .env += [from_secret("HCLOUD_TOKEN"; "hcloud-csi"; "token")]),
		sidecar("attacher"; ["--default-fstype=ext4"]),
		sidecar("provisioner"; ["--default-fstype=ext4", "--extra-create-metadata"]),
		sidecar("resizer"; [])
	],
	volumes: [{name: "socket", emptyDir: {}}]
};

def node: {
	automountServiceAccountToken: false,
	priorityClassName: "system-node-critical",
	tolerations: [{operator: "Exists"}],
	containers: [
		(plugin("node") + {securityContext: {privileged: true}}
			| .volumeMounts += [{name: "kubelet", mountPath: "/var/lib/kubelet", mountPropagation: "Bidirectional"}, {name: "devices", mountPath: "/dev"}]),
		(sidecar("node-driver-registrar"; ["--kubelet-registration-path=/var/lib/kubelet/plugins/\(driver)/socket"])
			| .volumeMounts += [{name: "registration", mountPath: "/registration"}])
	],
	volumes: [
		host("kubelet"; "/var/lib/kubelet"; "Directory"),
		host("socket"; "/var/lib/kubelet/plugins/" + driver; "DirectoryOrCreate"),
		host("registration"; "/var/lib/kubelet/plugins_registry"; "Directory"),
		host("devices"; "/dev"; "Directory")
	]
};

list(
	object("CSIDriver"; storage + "/v1"; driver) + {spec: {attachRequired: true, podInfoOnMount: true, fsGroupPolicy: "File"}},
	object("StorageClass"; storage + "/v1"; "hcloud-volumes") * {
		metadata: {annotations: {"storageclass.kubernetes.io/is-default-class": ($default | ascii_downcase)}},
		provisioner: driver, volumeBindingMode: "WaitForFirstConsumer", allowVolumeExpansion: true
	},
	account("kube-system"; "hcloud-csi-controller"; [
		allow(""; ["nodes", "pods"]; reading),
		allow(""; ["persistentvolumes"]; reading + ["create", "update", "patch", "delete"]),
		allow(""; ["persistentvolumeclaims", "persistentvolumeclaims/status"]; reading + ["update", "patch"]),
		allow(""; ["events"]; reading + ["create", "update", "patch"]),
		allow(storage; ["csinodes", "storageclasses", "volumeattributesclasses"]; reading),
		allow(storage; ["volumeattachments", "volumeattachments/status"]; reading + ["update", "patch"])
	]),
	(workload("Deployment"; "kube-system"; "hcloud-csi-controller"; controller) * {spec: {strategy: {type: "Recreate"}}} | restarted_by($revision)),
	workload("DaemonSet"; "kube-system"; "hcloud-csi-node"; node)
)
