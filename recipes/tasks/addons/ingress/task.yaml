depends_on: [kubeadm]
timeout: 15m
