package labtest

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/testsuite/nameserver"
	"github.com/slipway/slipway/testsuite/peer"
)

// The machine is created outside Slipway, and has none of Slipway's keys. It enrolls with the printed user data.
func TestAMachineEnrollsItself(t *testing.T) {
	const gateway = "172.31.1.1:8443"
	o := newOperator(t, "{}")
	certificate, err := statedir.Dir(t.TempDir()).Certificate()
	require.NoError(t, err)
	o.killServer()
	o.serve("--enroll-listen", ":8443", "--enroll-cert", certificate.Path, "--enroll-key", certificate.Path)
	names := nameserver.Start(t, nameserver.Knot)
	o.write("tsig", names.Secret)
	o.write(
		"tasks/shop/install.sh",
		`mkdir -p /www && cp "$SLIPWAY_NODE_CONFIG" /www/index.html && systemd-run busybox httpd -f -p 8080 -h /www`,
	)
	o.write("common.yaml", "{}")
	o.write("lab.yaml", "{}")
	o.write("cluster.yaml", fmt.Sprintf(`
name: shop
ssh: {key: ~/.ssh/id_ed25519}
pools: {rack: {max: 3, tasks: [shop]}}
enrollment:
  url: https://%s
  rules: {metal: {match_hostname_prefix: metal, match_labels: {rack: a}, match_ip_prefixes: [198.18.], pool: rack}}
dns: {%s: {provider: rfc2136, server: %q, tsig: {name: %s, secret: {file: tsig}}}}
services: {shop: {instances: {pool: rack}, port: 8080, dns: {zone: %[2]s, mode: direct}}}`,
		gateway, nameserver.Zone, names.Address, nameserver.Key))
	o.ok("apply", "--yes")
	var enrollScript struct {
		CloudInit string `json:"cloud_init"`
	}
	printed := o.ok("node", "enroll-script", "--pin", certificate.Path, "--label", "rack=a", "--json")
	require.NoError(t, json.Unmarshal([]byte(printed), &enrollScript))

	api := hcloud.NewClient(hcloud.WithEndpoint(o.Endpoint), hcloud.WithToken("lab"))
	created, _, err := api.Server.Create(t.Context(), hcloud.ServerCreateOpts{
		Name:       "metal-9",
		ServerType: &hcloud.ServerType{Name: "cx23"},
		Image:      &hcloud.Image{Name: "debian-12"},
		UserData:   enrollScript.CloudInit,
	})
	require.NoError(t, err)
	peer.Await(t, "its name", func() bool { return len(names.Resolve("shop")) > 0 })
	assert.Equal(t, []string{created.Server.PublicNet.IPv4.IP.String()}, names.Resolve("shop"))
	assert.Regexp(t, `rack-1 +active`, o.ok("status"))
	assert.Contains(t, o.ok("ssh", "rack-1", "curl -s localhost:8080"), `"node_id":"rack-1"`)
	assert.Contains(t, o.ok("plan", "--exit-code"), "No changes")
}
