package services

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

const maxNginxCommandBytes = 512

// nginxServers returns the distinct names of load_balancer.servers, sorted.
func (b *builder) nginxServers() []string {
	written := b.section.Balancer.V.Servers
	var names []string
	for _, name := range written.V {
		if b.checkServerExists(name) {
			names = append(names, name.V)
		}
	}

	names = schema.SortedStrings(names)
	if len(names) > maxNginxServers {
		b.Problems.Add(written.At(), "over the limit of %d servers for one balancer; remove some", maxNginxServers)
	}
	return names
}

// nginx converts the keys for the provider nginx. The defaults suit Debian's package.
func (b *builder) nginx(balancer *desired.Balancer) desired.Nginx {
	section := b.section.Balancer.V
	refuseKeysOf(desired.ProviderHetzner, b.Problems, section.Type.At(), section.Location.At(), section.Token.At())

	layout := section.Nginx.V
	settings := desired.Nginx{
		Listen:    string(section.Listen.V),
		Key:       string(section.Key.V),
		HTTPDir:   string(layout.HTTPDir.Or("/etc/nginx/conf.d")),
		StreamDir: string(layout.StreamDir.Or("/etc/nginx/slipway-stream.d")),
		MainDir:   string(layout.MainDir.Or("/etc/nginx/modules-enabled")),
		Command:   schema.Strings(layout.Command.Or(schema.Command{"nginx"})),
		PIDFile:   string(layout.PIDFile.Or("/run/nginx.pid")),
	}

	if len(settings.Command) == 0 || len(strings.Join(settings.Command, " ")) > maxNginxCommandBytes {
		b.Problems.Add(layout.Command.At(),
			"command is the program and its options, in up to 512 bytes; write it like [nginx, -c, /srv/nginx.conf]")
	}
	if len(section.Servers.V) == 0 {
		b.Problems.Add(b.section.Balancer.At(),
			"an nginx balancer needs servers to run on; add them, like servers: [edge-1]")
	}
	if balancer.Certificate != "" {
		if err := schema.Validate[schema.NginxPath](balancer.Certificate); err != nil {
			b.Problems.Add(section.Certificate.At(), "certificate: %v", err)
		}
	}
	for _, server := range b.service.NginxServers {
		b.checkNginxCanListen(server, balancer.Port)
	}
	return settings
}

func (b *builder) checkNginxCanListen(server string, port int) {
	section := b.section.Balancer.V
	if section.Listen.V == "private" && !b.hasPrivateAddress(b.hosts[server]) {
		b.Problems.Add(section.Listen.At(), "%s has no private address to listen on; give it one, or remove this", server)
	}

	listensOnAll := section.Listen.V == ""
	usesPort := func(instance desired.Instance) bool { return instance.Server == server && instance.Port == port }
	if listensOnAll && slices.ContainsFunc(b.service.Instances, usesPort) {
		at := cmp.Or(section.Port.At(), b.section.Balancer.At())
		b.Problems.Add(at, "nginx and the instance on %s would both listen on port %d; give the balancer another port",
			server, port)
	}
}
