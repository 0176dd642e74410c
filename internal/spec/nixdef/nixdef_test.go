package nixdef

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/document"
)

func convert(t *testing.T, definition string) (*document.Node, []string, error) {
	t.Helper()
	var problems document.Problems
	root := document.Read("definition.json", strings.NewReader(definition), &problems)
	require.NoError(t, problems.Err())
	converted, dropped := Convert(root, &problems)
	return converted, dropped, problems.Err()
}

func TestADefinitionBecomesASpec(t *testing.T) {
	converted, dropped, err := convert(t, `{
		"deployer": {
			"clusterId": "shop-1",
			"pools": {"rack": {"nodeClass": "metal", "maxSize": 4, "labels": {}}},
			"enrollmentRules": {"a": {"matchIpPrefixes": ["10.1."], "pool": "rack"}}
		},
		"name": "shop",
		"nodes": {"db.1": {
			"ip": "192.0.2.1", "hostname": null, "colour": "red",
			"installPlan": {"targetDiskById": "nvme-1"}, "desiredSystem": {"flakeRef": null}
		}}
	}`)
	require.NoError(t, err)
	assert.Equal(t, []string{"nodes.db.1.colour"}, dropped)
	assert.Equal(t, "name", converted.Fields[0].Key)
	assert.JSONEq(t, `{
		"name": "shop",
		"cluster_id": "shop-1",
		"peer_groups": {"chainfire": {"leader_port": 8081}, "flaredb": {"leader_port": 8082, "peer_offset": 100}},
		"pools": {"rack": {"class": "metal", "max": 4, "count": 0}},
		"servers": {"db.1": {"address": "192.0.2.1", "install_plan": {"target_disk_by_id": "nvme-1"}}},
		"enrollment": {"rules": {"a": {"match_ip_prefixes": ["10.1."], "pool": "rack"}}}
	}`, string(converted.JSON()))
}

func TestANodeWithoutAnAddressTurnsOnEnrollment(t *testing.T) {
	converted, _, err := convert(t, `{"name": "shop", "nodes": {"a": {"machineId": "abc"}}}`)
	require.NoError(t, err)
	assert.NotNil(t, converted.Get("enrollment"))
}

func TestOtherJSONIsRefused(t *testing.T) {
	for definition, want := range map[string]string{
		`[1]`:                              "the definition must be a map",
		`{"nodes": {}}`:                    "this has no name",
		`{"name": "a", "nodes": {"a": 1}}`: "nodes.a must be a map",
	} {
		_, _, err := convert(t, definition)
		assert.ErrorContains(t, err, want)
	}
}
