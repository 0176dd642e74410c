# Six servers: a database, four web servers that wait for it, and a proxy that waits for two of those.
# The scripts only pretend to install things. `make demo` runs this against a simulated cloud.
version: 1
name: demo
environment: demo

ssh:
  key: id_ed25519                   # the demo generates this key
  port: 2222                        # the simulated servers can listen there without root

hetzner:
  location: fsn1
  network: 10.0.0.0/16
  firewall: [{port: 2222}, {port: 443}]

floating_ips:
  front: {server: edge-1}

classes:
  node:
    type: cx23
    image: debian-12
    tasks: [os]

pools:
  web: {class: node, count: 4, placement_group: web, tasks: [app]}

servers:
  db-1: {class: node, role: database, volumes: [{name: data, size: 10, mount: /srv/data}], tasks: [database]}
  edge-1: {class: node, role: proxy, tasks: [proxy]}

tasks:
  os:
    on_error: stop
    params: {timezone: UTC}
  database:
    depends_on: [os]
    retries: 2                      # its first attempt fails
    timeout: 1m
    params: {version: 17.10}
  app:
    depends_on:
      - os
      - {task: database, server: db-1}
  proxy:
    depends_on:
      - os
      - {task: app, pool: web, require: 2}
