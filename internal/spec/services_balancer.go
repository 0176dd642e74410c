package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
)

func (b *serviceBuilder) addBalancer() {
	section := b.Balancer.V
	balancer := &desired.Balancer{
		Provider:    desired.Provider(section.Provider.V),
		Name:        sanitise(section.Name.Or(desired.HetznerName(b.spec.Cluster, b.planned.Name))),
		Port:        int(section.Port.Over(b.Port).V),
		Protocol:    desired.Protocol(section.Protocol.Over(b.Protocol).Or("tcp")),
		Algorithm:   string(section.Algorithm.Or("round_robin")),
		Certificate: section.Certificate.V,
	}
	b.planned.Balancer = balancer
	if balancer.Name == "" {
		b.problems.Add(section.Name.At(), "%q has no letter or digit to make a name of; write one like shop-front", section.Name.V)
	}
	if !section.Port.Over(b.Port).IsSet() {
		b.problems.Add(b.Balancer.At(), "this balancer has no port to listen on; add one here, or to the service")
	}
	b.addBackendProtocol(balancer)
	terminates := balancer.Protocol == desired.TerminatedHTTPS
	switch {
	case terminates && balancer.Certificate == "":
		b.problems.Add(b.Balancer.At(), "terminated_https needs a certificate: its name at Hetzner, or for nginx its path on the servers")
	case !terminates && section.Certificate.Over(optional[string]{Node: section.Key.Node}).IsSet():
		b.problems.Add(cmp.Or(section.Certificate.At(), section.Key.At()), "only protocol terminated_https uses a certificate; set that, or remove this")
	}
	switch {
	case balancer.Provider == desired.ProviderHetzner:
		b.addHetznerBalancer(balancer)
	case balancer.Provider == desired.ProviderNginx:
		b.addNginx(balancer)
	case !section.Provider.IsSet():
		b.problems.Add(b.Balancer.At(), "this balancer has no provider; add hetzner or nginx")
	}
}

// sanitise keeps letters and digits, with single hyphens between. A name that must be cut short ends in a hash of the whole.
func sanitise(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !strings.ContainsRune(lowerAndDigits, r) })
	name = strings.Join(words, "-")
	if len(name) > 63 {
		hash := string(digest.Of([]byte(name)))
		return strings.TrimSuffix(name[:54], "-") + "-" + hash[len(hash)-8:]
	}
	return name
}

func (b *serviceBuilder) addBackendProtocol(balancer *desired.Balancer) {
	// The first of each is the default.
	possible := map[desired.Protocol][]string{
		desired.TCP: {"tcp", "http", "https"}, desired.UDP: {"udp"}, desired.HTTP: {"http", "https"}, desired.HTTPS: {"https", "tcp"}, desired.TerminatedHTTPS: {"http", "https", "tcp"},
	}[balancer.Protocol]
	given := b.Balancer.V.BackendProtocol
	balancer.BackendProtocol = desired.Protocol(given.Or(serviceProtocol(possible[0])))
	if !slices.Contains(possible, string(balancer.BackendProtocol)) {
		b.problems.Add(given.At(), "a %s listener cannot have %s backends; choose from %s", balancer.Protocol, given.V, strings.Join(possible, ", "))
	}
}

func (b *serviceBuilder) addHetznerBalancer(balancer *desired.Balancer) {
	section, instances := b.Balancer.V, b.planned.Instances
	b.refuseKeys(desired.ProviderNginx, section.Servers.At(), section.Listen.At(), section.Key.At(), section.Nginx.At())
	order := &balancer.Hetzner
	*order = desired.HetznerBalancer{
		Type: string(section.Type.Or("lb11")), Location: string(section.Location.V), LocationPinned: section.Location.Valid,
		BackendPort: cmp.Or(int(b.Port.V), balancer.Port), Token: b.secretName(section.Token),
	}
	if balancer.Protocol == desired.UDP {
		b.problems.Add(section.Protocol.Over(b.Protocol).At(), "Hetzner's balancers do not carry udp; use provider nginx")
	} else if opens := balancer.Protocol == desired.HTTP || balancer.Protocol == desired.TerminatedHTTPS; opens && balancer.BackendProtocol != desired.HTTP {
		b.problems.Add(section.BackendProtocol.At(), "behind %s, Hetzner's balancers speak only http; use provider nginx", balancer.Protocol)
	}
	var foreign []string
	for _, instance := range instances {
		host := b.hosts[instance.Server]
		if host.Hetzner != nil {
			order.Location = cmp.Or(order.Location, host.Hetzner.Location)
		} else {
			foreign = append(foreign, host.Name)
		}
		order.BackendPort, order.Private = instances[0].Port, instances[0].Private
		if instance.Port != order.BackendPort {
			b.problems.Add(b.Instances.At(), "a Hetzner balancer has one port for all its targets; give the instances the same, or use provider nginx")
		}
	}
	order.Location = cmp.Or(order.Location, string(b.file.Hetzner.Location.V))
	switch {
	case len(foreign) > 0 && !section.Token.IsSet():
		b.problems.Add(b.Instances.At(), "%s is an existing host, and Hetzner's balancers take no foreign address; use provider nginx or, "+
			"if it is a Hetzner server, give load_balancer.token for its project", foreign[0])
	case len(foreign) > 0 && slices.ContainsFunc(instances, func(i desired.Instance) bool { return i.Private }):
		b.problems.Add(b.Instances.At(), "a Hetzner balancer has private targets only on the cluster's own network, which %s is not on; use public addresses, or provider nginx", foreign[0])
	case slices.ContainsFunc(instances, func(i desired.Instance) bool { return i.Private != order.Private }):
		b.problems.Add(b.Instances.At(), "only some of these servers have a public address; set ip: private")
	}
}

func (b *serviceBuilder) addNginx(balancer *desired.Balancer) {
	section := b.Balancer.V
	b.refuseKeys(desired.ProviderHetzner, section.Type.At(), section.Location.At(), section.Token.At())
	settings := section.Nginx.V
	balancer.Nginx = desired.Nginx{
		Listen:    string(section.Listen.V),
		Key:       string(section.Key.V),
		HTTPDir:   string(settings.HTTPDir.Or("/etc/nginx/conf.d")),
		StreamDir: string(settings.StreamDir.Or("/etc/nginx/slipway-stream.d")),
		MainDir:   string(settings.MainDir.Or("/etc/nginx/modules-enabled")),
		Command:   settings.Command.Or([]string{"nginx"}),
		PIDFile:   string(settings.PIDFile.Or("/run/nginx.pid")),
	}
	command := balancer.Nginx.Command
	if len(command) == 0 || len(strings.Join(command, " ")) > 512 {
		b.problems.Add(settings.Command.At(), "command is the program and its options, in up to 512 bytes; write it like [nginx, -c, /srv/nginx.conf]")
	}
	if len(section.Servers.V) == 0 {
		b.problems.Add(b.Balancer.At(), "an nginx balancer needs servers to run on; add them, like servers: [edge-1]")
	}
	if balancer.Certificate != "" {
		if err := new(nginxPath).UnmarshalText([]byte(balancer.Certificate)); err != nil {
			b.problems.Add(section.Certificate.At(), "certificate: %v", err)
		}
	}
	for _, edge := range b.planned.NginxServers {
		if balancer.Nginx.Listen == "private" && !b.hasPrivateAddress(*b.hosts[edge]) {
			b.problems.Add(section.Listen.At(), "%s has no private address to listen on; give it one, or remove this", edge)
		}
		if balancer.Nginx.Listen == "" && slices.ContainsFunc(b.planned.Instances, func(i desired.Instance) bool { return i.Server == edge && i.Port == balancer.Port }) {
			b.problems.Add(cmp.Or(section.Port.At(), b.Balancer.At()), "nginx and the instance on %s would both listen on port %d; give the balancer another port", edge, balancer.Port)
		}
	}
}
