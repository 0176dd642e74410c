package hcloudsim

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func cidr(text string) *net.IPNet {
	_, parsed, err := net.ParseCIDR(text)
	return noErr(parsed, err)
}

func subnet(text string) hcloud.NetworkSubnet {
	return hcloud.NetworkSubnet{
		Type:        hcloud.NetworkSubnetTypeCloud,
		IPRange:     cidr(text),
		NetworkZone: hcloud.NetworkZoneEUCentral,
	}
}

func (r fixture) network(name string) *hcloud.Network {
	return must(r.Network.Create(r.ctx, hcloud.NetworkCreateOpts{
		Name:    name,
		IPRange: cidr("10.0.0.0/16"),
		Subnets: []hcloud.NetworkSubnet{subnet("10.0.0.0/24")},
	}))
}

func TestNetworks(t *testing.T) { exerciseNetworks(newFixture(t, Options{})) }

func exerciseNetworks(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.Network
	r.refused("invalid_input", errorOf(api.Create(ctx, hcloud.NetworkCreateOpts{
		Name:    "n",
		IPRange: cidr("11.0.0.0/16"),
	})))
	n := r.network("n")
	must(api.Update(ctx, n, hcloud.NetworkUpdateOpts{Labels: relabel()}))
	r.refused("invalid_input", errorOf(api.AddSubnet(ctx, n, hcloud.NetworkAddSubnetOpts{
		Subnet: subnet("10.0.0.128/25"),
	})))
	r.refused("invalid_input", errorOf(api.AddSubnet(ctx, n, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.1.0.0/24")})))
	r.refused("invalid_input", errorOf(api.ChangeIPRange(ctx, n, hcloud.NetworkChangeIPRangeOpts{
		IPRange: cidr("10.0.0.0/17"),
	})))
	r.succeeds(api.ChangeIPRange(ctx, n, hcloud.NetworkChangeIPRangeOpts{IPRange: cidr("10.0.0.0/15")}))
	r.succeeds(api.AddSubnet(ctx, n, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.1.0.0/24")}))
	route := hcloud.NetworkRoute{Destination: cidr("0.0.0.0/0"), Gateway: net.ParseIP("10.0.0.2")}
	r.succeeds(api.AddRoute(ctx, n, hcloud.NetworkAddRouteOpts{Route: route}))
	r.refused("invalid_input", errorOf(api.AddRoute(ctx, n, hcloud.NetworkAddRouteOpts{Route: route})))
	r.succeeds(api.DeleteRoute(ctx, n, hcloud.NetworkDeleteRouteOpts{Route: route}))

	first := r.server("first", privateOnly(n))
	second := r.server("second", nil)
	assert.Equal(t, "10.0.0.2", first.PrivateNet[0].IP.String())
	assert.True(t, first.PublicNet.IPv4.IsUnspecified())
	r.refusesServer("no_subnet_available", func(o *hcloud.ServerCreateOpts) {
		o.Networks = []*hcloud.Network{n}
		o.Location = &hcloud.Location{Name: "ash"}
		o.ServerType.Name = "cx23"
	})
	r.refusesServer("invalid_input", func(o *hcloud.ServerCreateOpts) { o.PublicNet = &hcloud.ServerCreatePublicNet{} })
	usedIP := hcloud.ServerAttachToNetworkOpts{Network: n, IP: first.PrivateNet[0].IP}
	r.refused("ip_not_available", errorOf(r.Server.AttachToNetwork(ctx, second, usedIP)))
	inNewSubnet := hcloud.ServerAttachToNetworkOpts{Network: n, IPRange: cidr("10.1.0.0/24")}
	r.succeeds(r.Server.AttachToNetwork(ctx, second, inNewSubnet))
	r.refused("server_already_attached", errorOf(r.Server.AttachToNetwork(ctx, second, hcloud.ServerAttachToNetworkOpts{
		Network: n,
	})))
	r.refused("networks_overlap", errorOf(r.Server.AttachToNetwork(ctx, second, hcloud.ServerAttachToNetworkOpts{
		Network: r.network("twin"),
	})))
	assert.Equal(t, "10.1.0.1", r.reload(second).PrivateNet[0].IP.String())
	assert.Len(t, noErr(api.AllWithOpts(ctx, hcloud.NetworkListOpts{ListOpts: relabelled()}))[0].Servers, 2)

	r.refused("service_error", errorOf(api.DeleteSubnet(ctx, n, hcloud.NetworkDeleteSubnetOpts{
		Subnet: subnet("10.1.0.0/24"),
	})))
	r.succeeds(r.Server.DetachFromNetwork(ctx, second, hcloud.ServerDetachFromNetworkOpts{Network: n}))
	r.succeeds(api.DeleteSubnet(ctx, n, hcloud.NetworkDeleteSubnetOpts{Subnet: subnet("10.1.0.0/24")}))
	assert.Len(t, must(api.GetByID(ctx, n.ID)).Subnets, 1)

	r.succeeds(api.ChangeProtection(ctx, n, hcloud.NetworkChangeProtectionOpts{Delete: new(true)}))
	r.refused("protected", deletionError(api.Delete(ctx, n)))
	r.succeeds(api.ChangeProtection(ctx, n, hcloud.NetworkChangeProtectionOpts{Delete: new(false)}))
	r.ok(api.Delete(ctx, n))
	assert.Empty(t, r.reload(first).PrivateNet)
}

func TestFirewalls(t *testing.T) { exerciseFirewalls(newFixture(t, Options{})) }

func exerciseFirewalls(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.Firewall
	rule := hcloud.FirewallRule{Direction: "in", Protocol: "tcp", Port: new("22"), SourceIPs: []net.IPNet{*cidr("::/0")}}
	byLabel := []hcloud.FirewallResource{
		{Type: "label_selector", LabelSelector: &hcloud.FirewallResourceLabelSelector{Selector: "name"}},
	}
	direct := func(s *hcloud.Server) []hcloud.FirewallResource {
		return []hcloud.FirewallResource{{Type: "server", Server: &hcloud.FirewallResourceServer{ID: s.ID}}}
	}
	var firewalls []*hcloud.Firewall
	for i := range 6 {
		created := must(api.Create(ctx, hcloud.FirewallCreateOpts{
			Name:  fmt.Sprint("f", i),
			Rules: []hcloud.FirewallRule{rule},
		}))
		r.wait(created.Actions...)
		firewalls = append(firewalls, created.Firewall)
	}
	f := must(api.Update(ctx, firewalls[0], hcloud.FirewallUpdateOpts{Labels: relabel()}))
	rule.Protocol = "icmp"
	r.refused("invalid_input", errorOf(api.SetRules(ctx, f, hcloud.FirewallSetRulesOpts{
		Rules: []hcloud.FirewallRule{rule},
	})))
	rule.Port = nil
	r.wait(must(api.SetRules(ctx, f, hcloud.FirewallSetRulesOpts{Rules: []hcloud.FirewallRule{rule}}))...)
	assert.Equal(t, rule.Protocol,
		noErr(api.AllWithOpts(ctx, hcloud.FirewallListOpts{ListOpts: relabelled()}))[0].Rules[0].Protocol)

	n := r.network("walled")
	r.refusesServer("private_net_only_server", func(o *hcloud.ServerCreateOpts) {
		privateOnly(n)(o)
		o.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *f}}
	})
	s := r.server("walled", func(o *hcloud.ServerCreateOpts) {
		for _, firewall := range firewalls[1:5] {
			o.Firewalls = append(o.Firewalls, &hcloud.ServerCreateFirewall{Firewall: *firewall})
		}
	})
	r.wait(must(api.ApplyResources(ctx, f, byLabel))...)
	assert.Len(t, r.reload(s).PublicNet.Firewalls, 5)
	r.refused("resource_limit_exceeded", errorOf(api.ApplyResources(ctx, firewalls[5], direct(s))))
	r.refused("firewall_already_applied", errorOf(api.ApplyResources(ctx, firewalls[1], direct(s))))
	r.refused("firewall_managed_by_label_selector", errorOf(api.RemoveResources(ctx, f, direct(s))))
	r.refused("resource_in_use", deletionError(api.Delete(ctx, f)))
	r.wait(must(api.RemoveResources(ctx, f, byLabel))...)
	r.refused("resource_in_use", deletionError(api.Delete(ctx, f)))
	r.ok(api.Delete(ctx, f))
	r.remove(s)
	peer.Await(t, "the firewall to be released", func() bool {
		return len(must(api.GetByID(ctx, firewalls[1].ID)).AppliedTo) == 0
	})
}

// serveName serves HTTP on port 8080 of a machine, and responds with its name. /slow waits until hold is closed.
func (r fixture) serveName(name string, hold chan struct{}) *http.Server {
	socket, err := new(net.ListenConfig).Listen(r.ctx, "tcp", r.cloud.Machine(name).IP()+":8080")
	require.NoError(r.t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/slow" {
			w.(http.Flusher).Flush()
			<-hold
		}
		_, _ = io.WriteString(w, name)
	})}
	go func() { _ = server.Serve(socket) }()
	r.t.Cleanup(func() { _ = server.Close() })
	return server
}

func TestPrivateServersAreReachableOnlyFromTheirNetwork(t *testing.T) {
	r := newFixture(t, Options{})
	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	key := must(r.SSHKey.Create(r.ctx, hcloud.SSHKeyCreateOpts{Name: "k", PublicKey: public}))
	n := r.network("n")
	gate := r.server("gate", func(o *hcloud.ServerCreateOpts) {
		o.Networks = []*hcloud.Network{n}
		o.SSHKeys = []*hcloud.SSHKey{key}
	})
	inner := r.server("inner", func(o *hcloud.ServerCreateOpts) {
		privateOnly(n)(o)
		o.SSHKeys = []*hcloud.SSHKey{key}
		o.StartAfterCreate = new(false)
	})
	r.succeeds(r.Server.Poweron(r.ctx, inner))
	other := r.network("other")
	r.server("stranger", func(o *hcloud.ServerCreateOpts) { o.Networks = []*hcloud.Network{other} })
	_, err = new(net.Dialer).DialContext(r.ctx, "tcp", r.cloud.Machine("inner").IP()+":2222")
	require.ErrorContains(t, err, "refused")

	var hostKeys []string
	config := &ssh.ClientConfig{
		User: "root",
		Auth: []ssh.AuthMethod{ssh.PublicKeys(noErr(ssh.ParsePrivateKey([]byte(private))))},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			hostKeys = append(hostKeys, ssh.FingerprintSHA256(key))
			return nil
		},
	}
	bastion := noErr(ssh.Dial("tcp", gate.PublicNet.IPv4.IP.String()+":2222", config))
	defer bastion.Close()
	login := func() *ssh.Client {
		conn, channels, requests, err := ssh.NewClientConn(noErr(bastion.Dial("tcp", "10.0.0.3:2222")), "inner", config)
		require.NoError(t, err)
		return ssh.NewClient(conn, channels, requests)
	}
	require.NoError(t, noErr(login().NewSession()).Run("echo kept >file"))
	r.succeeds(r.Server.Poweroff(r.ctx, inner))
	_, err = bastion.Dial("tcp", "10.0.0.3:2222")
	require.ErrorContains(t, err, "No route to host")
	r.succeeds(r.Server.Poweron(r.ctx, inner))
	client := login()
	assert.Equal(t, "kept\n", string(noErr(noErr(client.NewSession()).Output("cat file"))))
	assert.Equal(t, hostKeys[1], hostKeys[2])

	_, err = client.Dial("tcp", "127.0.0.1:8080")
	require.ErrorContains(t, err, "Connection refused")
	r.serveName("inner", nil)
	for _, own := range []string{"127.0.0.1", "10.0.0.3"} {
		assert.Equal(t, "inner", fetch(&http.Transport{DialContext: client.DialContext}, "http://"+own+":8080"))
	}
	for _, address := range []string{"10.0.0.4", r.cloud.Machine("stranger").IP()} {
		_, err = bastion.Dial("tcp", address+":2222")
		assert.ErrorContains(t, err, "administratively prohibited")
	}
}

// fetch returns the body of the response, or the text of the error.
func fetch(transport *http.Transport, url string) string {
	transport.DisableKeepAlives = true
	response, err := (&http.Client{Transport: transport}).Get(url) //nolint:noctx // The test's own timeout ends it.
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(noErr(io.ReadAll(response.Body)))
}
