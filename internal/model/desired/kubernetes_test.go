package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNodeNamesNeverIncludeAnotherServersNode(t *testing.T) {
	cluster := &Cluster{Name: "shop"}
	for _, name := range []string{"web", "db", "shop-db"} {
		cluster.Servers = append(cluster.Servers, Server{Host: Host{Name: name}})
	}
	for name, want := range map[string][]string{
		"web":      {"web", "shop-web"},
		"shop-web": {"shop-web", "web"},
		"db":       {"db"},
		"shop-db":  {"shop-db", "shop-shop-db"},
	} {
		assert.Equal(t, want, cluster.NodeNames(name))
	}
}

func TestParseWorkload(t *testing.T) {
	for written, want := range map[string]string{
		"shop/Deployments/web": "shop/deployment/web",
		"shop/sts/db":          "shop/statefulset/db",
	} {
		workload, err := ParseWorkload(written)
		assert.NoError(t, err)
		assert.Equal(t, want, workload.String())
	}
	for written, want := range map[string]string{
		"shop/web":           "is not NAMESPACE/KIND/NAME",
		"Shop/deploy/web":    "is not NAMESPACE/KIND/NAME",
		"shop/deploy/-web":   "is not NAMESPACE/KIND/NAME",
		"shop/pod/web":       "is not a kind that fits here",
		"shop/deploymnt/web": `did you mean "deployment"?`,
	} {
		_, err := ParseWorkload(written)
		assert.ErrorContains(t, err, want)
	}
}

func TestAStarDoesNotMatchASlash(t *testing.T) {
	assert.True(t, Patterns{"other", "shop/*/web-*"}.Match("shop/deployment/web-1"))
	assert.False(t, Patterns{"shop/*"}.Match("shop/deployment/web-1"))
}
