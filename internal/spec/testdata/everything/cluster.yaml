# This spec uses every section. Its digest is pinned by a test, so do not edit it or the files beside it.
version: 1
name: shop
environment: production
temporal: {address: "temporal.test:7233", namespace: shop}
parallel_tasks: 2
rollout: {batch: 50%, max_failures: 1}
ssh: {user: deploy, key: id, sudo: true, work_dir: /opt/slipway, connect_timeout: 2m, authorized_keys: [team.pub]}
hetzner:
  location: fsn1
  timeout: 1m
  network: {range: 10.0.0.0/16, subnets: {front: 10.0.1.0/24, back: 10.0.2.0/24}, nat: edge}
  firewall: [{port: 22, from: [198.51.100.7, 192.0.2.0/24]}, {protocol: icmp}, {port: 53, protocol: udp, to: [192.0.2.53]}]
floating_ips:
  front: {server: edge, pool: cp, protect: true, renamed_from: old}
  six: {type: ipv6, location: hel1}
images:
  golden: {class: node, skip_tasks: [kubeadm]}
classes:
  node:
    type: cx23
    fallback_types: [cx33, cx23]
    image: debian-12
    protect: true
    description: A node
    roles: [app, cache]
    labels: {tier: general}
    firewall: [{port: 30000-32767, description: node ports}]
    user_data: "#cloud-config\npackages: [curl]\n"
    volumes: [{name: data, size: 20GB, mount: /srv/data, protect: true}]
    tasks: [os, kubeadm]
  metal:
    role: storage
    nix_profile: storage
    install_plan: {target_disk_by_id: nvme-1, flake_ref: "github:org/fleet/abc", nixos_configuration: storage}
    desired_system: {switch_action: boot, health_check_command: [test, -e, /run]}
pools:
  cp: {class: node, count: 3, role: control-plane, placement_group: cp, failure_domain: a, firewall: none}
  web:
    class: node
    count: 2
    min: 1
    max: 5
    exclude: [web-1]
    renamed_from: front
    public_ip: false
    subnet: back
    image: golden
    tasks: [{name: app, params: {pool: web}}]
  metal: {class: metal, max: 4, tasks: [os]}
servers:
  web-3: {type: cx43, state: draining, tasks: [{name: app, profile: small, retries: 3}]}
  edge: {type: cx23, image: debian-12, tasks: [os, {name: db, mode: library-server}]}
  nas:
    address: 192.0.2.10
    private_address: 10.9.0.1
    pool: metal
    hostname: nas.test
    metadata: {rack: b}
    services: [nfs]
    raft_port: 3380
    ssh: {ip: private, port: 2222, bastion: {address: 192.0.2.1, user: jump}}
  new: {machine_id: abc123, ssh: {bastion: {server: edge}}, tasks: [os, {name: notify, uses: db, mode: local}]}
tasks:
  os: {on_error: stop, timeout: 10m, lock: apt, reboot: true, params: {zone: UTC, debug: false, peers: [a, b]}}
  db:
    depends_on: [os]
    on_change: install
    renamed_from: database
    fetch: [report.txt]
    probe: {kubernetes: shop/sts/db}
    params: {password: {env: DB_PASSWORD}, token: {sops: secrets.yaml, key: db.token}}
  app:
    depends_on: [os, {task: os, pool: cp, require: 2}, {task: os, role: control-plane}]
    disruptive: true
    health_check: [curl, localhost]
    rollout: {batch: 1}
    uploads: [{source: app.tar, dest: /opt/app.tar, mode: "0600"}]
    params: {dsn: {output: db.dsn}, key: {file: tasks/app/key}}
dns:
  example.com: {provider: hetzner, token: {env: DNS_TOKEN}}
  lan.test: {provider: rfc2136, server: 192.0.2.53, tsig: {name: slipway, secret: {env: TSIG}}}
services:
  api: {instances: {role: control-plane}, port: 6443, load_balancer: {provider: hetzner}, protect: true}
  shop:
    instances: {pool: web, labels: {tier: general}}
    port: 8080
    protocol: http
    health: {path: /healthz, statuses: [200, 204], wait: 0s}
    load_balancer: {provider: nginx, servers: [edge], port: 443, protocol: terminated_https, certificate: /c, key: /k}
    dns: {zone: example.com, name: www, ttl: 120, types: [AAAA, A], when_empty: keep}
  files:
    instances: {pool: metal}
    port: 2049
    publish_address: 192.0.2.99
    renamed_from: nfs
    dns: {zone: lan.test, mode: direct_multi}
  names: {instances: {servers: [edge, {name: nas, port: 54}]}, port: 53, protocol: udp}
sync: {every: 10m, repair: [labels, publication]}
events:
  nats: {url: "nats://nats.test:4222", user: shop, secret: {env: NATS}, jetstream: true, kinds: [run]}
  webhooks: {chat: {url: "https://chat.test/hook", secret: {env: HOOK}}}
cluster_id: shop-1
bootstrap_node: cp-1
bootstrap: {initial_peers: [cp-1, cp-2]}
leader_port: 9000
bgp: {asn: 65001}
peer_groups: {db: {leader_port: 8082, peer_offset: 100}}
enrollment:
  url: https://enroll.test/
  rules:
    disks: {priority: 5, pool: metal, match_labels: {disk: ssd}, match_ip_prefixes: [10.1.], ssh_authorized_keys: [team.pub]}
    Other_Ones: {match_hostname_prefix: x, role: spare, tasks: [os]}
kubernetes:
  version: 1.34.3
  api: api
  kubeconfig: {output: kubeadm.kubeconfig, server: cp-1}
  through: edge
  drain: {timeout: 1m, force: true}
  backups: {every: 6h, keep: 3, folder: ~/backups, server: nas}
  node_labels: {shop-cp-1: {zone: a}, web-2: {zone: b}, web-3: {zone: c}}
  ignore_nodes: [web-3]
  required_nodes: [web-2, gpu]
  converge:
    namespaces: [shop, kube-system]
    ingress: {via: 192.0.2.7, ignore_hosts: ["*.old.test"]}
    services:
      tunnel: true
      checks: [{name: shop, url: "https://shop.test/", headers: {X-Key: {env: KEY}}, expect_headers: {Server: nginx}}]
    endpoints: {required: [shop/front]}
    flux: {ignore: [shop/hr/old]}
    workloads: {ignore: [shop/batch-*], ignore_namespaces: [test-*], poll: 1s}
    stability: {window: 2m}
  heal: {max_actions: 5, critical: [{workload: shop/deploy/front, replicas: 2}]}
  manifests: [{path: manifests, namespace: shop}]
  helm:
    front:
      chart: front
      repo: https://charts.test
      version: 1.2.3
      username: shop
      password: {env: CHARTS}
      values: {replicas: 2, public: no}
      secret_values: {auth.password: {env: PW}}
    local: {chart: ./chart, namespace: shop, wait: true}
