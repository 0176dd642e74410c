package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheAPIsServicesAreTheNamedOneAndThoseOnItsPort(t *testing.T) {
	node := &KubeadmNode{APIService: "named"}
	c := Cluster{
		Servers: []Server{
			{Host: Host{Name: "cp", Role: RoleControlPlane, Node: node}},
			{Host: Host{Name: "worker", Node: node}},
		},
		Services: Services{
			{Name: "ingress", Instances: []Instance{{Server: "cp", Port: 443}}},
			{Name: "named", Instances: []Instance{{Server: "cp", Port: 8443}}},
			{Name: "nginx", Instances: []Instance{{Server: "cp", Port: 6443}}},
			{Name: "other", Instances: []Instance{{Server: "worker", Port: 6443}}},
		},
	}

	assert.Equal(t, []string{"named", "nginx"}, c.APIServices())
}
