echo kubeadm
