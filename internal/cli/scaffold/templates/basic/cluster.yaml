version: 1
name: "CLUSTER_NAME"

ssh:
  key: ~/.ssh/id_ed25519            # or leave it out, to use the SSH agent

hetzner:                            # Hetzner servers need HCLOUD_TOKEN, and cost money
  location: fsn1
  firewall:                         # all else that comes in is dropped
    - {port: 22}                    # SSH; narrow it with from: [YOUR.ADDRESS]
    # - {port: 443}

pools:
  web:                              # makes web-1 and web-2
    count: 2
    type: cx23
    image: debian-12
    tasks: [hello]

# servers:
#   nas:
#     address: 192.0.2.10           # an existing host: never created, never deleted
#     tasks: [hello]

tasks:                              # settings for the folders under tasks/
  hello:
    retries: 1
    timeout: 5m
    params:
      greeting: Hello
