# shellcheck shell=sh
# Runs in Flannel's container. Once the node has its subnet, it points the standard bridge plugin at it,
# which is all that Flannel's own CNI plugin would do, and saves an image.

lease=/run/flannel/subnet.env config=/etc/cni/net.d/10-flannel.conflist
rm -f $lease
(
	until [ -s $lease ]; do sleep 1; done
	# shellcheck source=/dev/null
	. $lease
	# The lease has the subnet's first address, and the plugin wants the one before it.
	first=${FLANNEL_SUBNET%/*}
	subnet=${first%.*}.$((${first##*.} - 1))/${FLANNEL_SUBNET#*/}
	cat >$config.next <<-END
		{"cniVersion": "0.3.1", "name": "flannel", "plugins": [
		{"type": "bridge", "bridge": "cni0", "mtu": $FLANNEL_MTU, "isDefaultGateway": true, "forceAddress": true, "hairpinMode": true,
		"ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": "$subnet"}]]}},
		{"type": "portmap", "capabilities": {"portMappings": true}}]}
	END
	mv $config.next $config
) &
# The node's address is its private one if it has one, so pods' traffic stays in the private network.
exec /opt/bin/flanneld --ip-masq --kube-subnet-mgr --iface="$NODE_IP"
