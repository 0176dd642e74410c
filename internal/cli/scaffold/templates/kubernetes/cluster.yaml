name: "CLUSTER_NAME"                # five servers and a load balancer: needs HCLOUD_TOKEN, and costs money
ssh: {key: ~/.ssh/id_ed25519}
hetzner:
  location: fsn1
  network: 10.0.0.0/16
  firewall: [{port: 22}]            # add from: [YOUR.ADDRESS]; the balancer uses the private network

classes:
  node: {type: cx23, image: debian-12, tasks: [base, containerd, kubeadm, pod-network]}
pools:
  cp: {class: node, count: 3, role: control-plane, placement_group: cp}
  worker: {class: node, count: 2}

services:
  api:
    instances: {role: control-plane}
    port: 6443
    health: {type: https, path: /readyz}
    load_balancer: {provider: hetzner}

kubernetes:
  version: 1.34.3                   # change it, and apply, to roll the cluster
  api: api
  backups: {every: 6h, folder: backups}
  converge: {workloads: {}, stability: {window: 30s}}
  heal: {}

tasks:                              # built-in recipes; slipway init --eject copies them out
  containerd: {params: {version: 2.1.4, runc_version: 1.3.3, cni_version: 1.8.0}}
  pod-network: {params: {version: 0.28.4}}
