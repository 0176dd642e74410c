package spec

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

func TestUserDataIsReadHoweverItWasSaved(t *testing.T) {
	const want = "#cloud-config\nfinal_message: grüß dich\n"
	wide := "\xff\xfe"
	for _, r := range want {
		wide += string([]byte{byte(r), 0})
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(want))
	inline := mustLoad(t, "servers: {a: {type: cx23, image: debian-12, user_data: "+encoded+"}}", nil)
	assert.Equal(t, want, inline.Hetzner.UserData[digest.Of([]byte(want))])

	for _, saved := range []string{want, "\ufeff" + want, strings.ReplaceAll(want, "\n", "\r\n"), wide, encoded} {
		cluster := mustLoad(
			t,
			"servers: {a: {type: cx23, image: debian-12, user_data: first}}",
			map[string]string{"first": saved},
		)
		assert.Equal(t, want, cluster.Hetzner.UserData[cluster.Servers[0].Hetzner.UserData])
	}
}

func TestFirewallsAndVolumesAreInherited(t *testing.T) {
	cluster := mustLoad(t, `
hetzner: {location: fsn1, firewall: [{port: 22, from: [198.51.100.7]}]}
classes: {c: {type: cx23, image: debian-12, volumes: [{name: a, size: 10}, {name: b, size: 10}]}}
pools:
  web:
    class: c
    count: 1
    firewall: [{port: 53, protocol: UDP, to: [192.0.2.0/24]}]
    volumes: [{name: b, size: 20GB, mount: /b}]
servers: {db: {class: c}, open: {class: c, firewall: none}}`, nil)
	var firewalls []string
	for _, server := range cluster.Servers {
		firewalls = append(firewalls, server.Hetzner.Firewall)
	}
	assert.Equal(t, []string{"pool-web", "default", ""}, firewalls)
	assert.Equal(t, "udp 53 to 192.0.2.0/24", cluster.Hetzner.Firewalls[0].Rules[0].String())
	assert.Equal(t, "tcp 22 from 198.51.100.7/32", cluster.Hetzner.Firewalls[1].Rules[0].String())
	assert.Equal(
		t,
		[]desired.HetznerVolume{{Name: "a", Size: 10}, {Name: "b", Size: 20, Mount: "/b", Format: "ext4"}},
		cluster.Servers[0].Hetzner.Volumes,
	)
}

func TestOnlyOneFloatingIPCanHaveAFormerName(t *testing.T) {
	for ips, want := range map[string]string{
		"{a: {}, b: {renamed_from: a}}":                "still in the spec",
		"{b: {renamed_from: a}, c: {renamed_from: a}}": "only one can have its address",
	} {
		_, err := load(t, "hetzner: {location: fsn1}\nfloating_ips: "+ips, nil)
		assert.ErrorContains(t, err, want, ips)
	}
}

func TestInvalidHetznerSettingsAreRefused(t *testing.T) {
	const node = "type: cx23, image: debian-12, location: fsn1"
	files := map[string]string{"broken": "#cloud-config\na: b\n c: d\n"}
	assertProblems(t, "%s", files, []problemCase{
		{"hetzner: {network: 8.8.0.0/16}", "not a private IPv4 range"},
		{"hetzner: {network: 10.0.0.5/16}", "does not start its range"},
		{"hetzner: {network: {range: 10.0.0.0/16, subnets: {a: 10.1.0.0/24}}}", "outside the network's range"},
		{"hetzner: {network: {range: 10.0.0.0/16, subnets: {a: 10.0.0.0/23, b: 10.0.1.0/24}}}", "overlaps"},
		{"hetzner: {network: {range: 10.0.0.0/16, nat: nobody}}", `unknown server "nobody"`},
		{"hetzner: {firewall: [22]}", "write {port: 22}"},
		{"hetzner: {firewall: [{port: 22, from: []}]}", "from has no address"},
		{"hetzner: {firewall: [{port: 22, from: }]}", "from has no address"},
		{"hetzner: {firewall: [{port: 90-80}]}", "is not a port"},
		{"hetzner: {firewall: [{protocol: icmp, port: 1}]}", "icmp has no ports"},
		{"hetzner: {firewall: [{protocol: udp}]}", "has no port"},
		{"servers: {a: {" + node + ", public_ip: false}}", "needs a private network"},
		{
			"hetzner: {network: 10.0.0.0/16}\nservers: {a: {" + node + ", public_ip: false}}",
			"nothing to be reached through",
		},
		{"servers: {a: {" + node + ", volumes: [{name: d, size: 5}]}}", "from 10 to 10240"},
		{"servers: {a: {" + node + ", volumes: [{name: d, size: 10, mount: srv}]}}", "not a place to mount"},
		{
			"servers: {a: {" + node + ", volumes: [{name: d, size: 10, mount: /x}, {name: e, size: 10, mount: /x/}]}}",
			"another volume",
		},
		{"servers: {a: {address: a, volumes: [{name: d, size: 10}]}}", "is an existing host"},
		{"servers: {a: {" + node + ", user_data: broken}}", "broken: cloud-init could not read this user data"},
		{"servers: {a: {" + node + ", user_data: missing}}", "cannot read the user data"},
		{"servers: {a: {" + node + `, user_data: "packages: []\n"}}`, "start it with the line #cloud-config"},
		{"servers: {a: {" + node + `, user_data: "#cloud-config\ndisable_root: yes"}}`, "could not log in as root"},
		{"floating_ips: {x: {server: a}}\nservers: {a: {address: a}}", "cannot hold floating IP x"},
		{"images: {a: {type: cx23, image: b}, b: {" + node + "}}", "one of the spec's own"},
	})
}
