depends_on: [containerd]
timeout: 30m
