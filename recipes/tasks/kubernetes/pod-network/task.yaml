depends_on: [kubeadm]
timeout: 30m
