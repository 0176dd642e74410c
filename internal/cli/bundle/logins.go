package bundle

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/spec/source"
)

const (
	defaultUser = "root"
	defaultPort = 22
)

// loginResolver fills in what a spec leaves open about logging in: first from the SSH configuration, and then from the
// defaults.
type loginResolver struct {
	problems       *document.Problems
	configs        *configReader
	keys           *keyLoader
	trust          *trustLoader
	authorizedKeys *authorizedKeysLoader
}

func newLoginResolver(keys *keyLoader, problems *document.Problems) *loginResolver {
	return &loginResolver{
		problems:       problems,
		configs:        newConfigReader(),
		keys:           keys,
		trust:          newTrustLoader(problems),
		authorizedKeys: newAuthorizedKeysLoader(problems),
	}
}

// completeCluster completes the logins of the servers, of the enrollment templates, and of the tunnel to Kubernetes.
func (r *loginResolver) completeCluster(ctx context.Context, s *spec.Spec) {
	cluster := &s.Desired
	var hosts []*desired.Host

	configs := r.configs.readServers(ctx, cluster.Servers, s.SSHAccess)
	for i, access := range s.SSHAccess {
		host := &cluster.Servers[i].Host
		r.completeHost(ctx, host, access, configs[i])
		hosts = append(hosts, host)
	}
	if cluster.Enrollment != nil {
		for i, access := range s.TemplateSSHAccess {
			host := &cluster.Enrollment.Templates[i].Host
			r.completeHost(ctx, host, access, hostConfig{})
			hosts = append(hosts, host)
		}
	}

	// A bastion that is one of the servers has that server's login, which is complete only now.
	for _, host := range hosts {
		bastion := host.SSH.Bastion
		if bastion == nil || bastion.Server == "" {
			continue
		}
		server := cluster.FindServer(bastion.Server)
		if server != nil {
			bastion.Login = server.SSH.Login
		}
	}

	if cluster.Kubernetes != nil && cluster.Kubernetes.ThroughBastion != nil {
		r.completeBastion(ctx, cluster.Kubernetes.ThroughBastion, s.Kubernetes.Bastion)
	}
	if len(r.authorizedKeys.sets) > 0 {
		cluster.KeySets = r.authorizedKeys.sets
	}
}

func (r *loginResolver) completeHost(
	ctx context.Context, host *desired.Host, access source.SSHAccess, config hostConfig,
) {
	settings := &host.SSH
	host.Address = cmp.Or(config.HostName, host.Address)

	addresses := []hostAddress{{address: host.Address, config: config.HostKeys}}
	if connectsToPrivateAddress(host) {
		private := hostAddress{address: host.PrivateAddress, config: config.privateHostKeys}
		addresses = slices.Insert(addresses, 0, private)
	}
	r.completeLogin(&settings.Login, access.Host, access, config)
	r.trust.complete(&settings.Login, addresses, access)
	settings.AuthorizedKeys = r.authorizedKeys.addSet(access.AuthorizedKeys)

	if settings.Bastion == nil && !access.BastionIsSet {
		settings.Bastion = r.bastionFromConfig(host.Name, access, config)
	}
	if settings.Bastion != nil && settings.Bastion.Server == "" {
		r.completeBastion(ctx, settings.Bastion, access)
	}
}

// connectsToPrivateAddress reports whether an existing host is reached at the private_address in the spec.
func connectsToPrivateAddress(host *desired.Host) bool {
	return host.SSH.PrivateIP && host.Hetzner == nil
}

// bastionFromConfig returns the host's ProxyJump, or nil.
func (r *loginResolver) bastionFromConfig(server string, access source.SSHAccess, config hostConfig) *desired.Bastion {
	hasSeveralJumps := strings.Contains(config.ProxyJump, ",")
	if config.HasProxyCommand || hasSeveralJumps {
		r.problems.Add(access.At,
			"the SSH configuration reaches %s by a ProxyCommand or several jumps, which Slipway cannot; "+
				"name one host in ssh.bastion, or none with bastion: {}",
			server)
		return nil
	}
	if config.ProxyJump == "" {
		return nil
	}
	return &desired.Bastion{Address: config.ProxyJump}
}

// completeBastion uses the key of the host behind the bastion, unless the spec or the SSH configuration has another.
func (r *loginResolver) completeBastion(ctx context.Context, bastion *desired.Bastion, access source.SSHAccess) {
	config := r.configs.readBastion(ctx, bastion.Address, access)
	if config.HasProxyCommand || config.ProxyJump != "" {
		r.problems.Add(access.At,
			"the SSH configuration reaches the bastion %s through a proxy of its own, which Slipway cannot; "+
				"set ssh.config to /dev/null, or change it",
			bastion.Address)
	}

	files := access.Bastion
	if files.Key.Path == "" && config.IdentityFile == "" {
		files = access.Host
	}
	bastion.Address = cmp.Or(config.HostName, bastion.Address)
	r.completeLogin(&bastion.Login, files, access, config)
	r.trust.complete(&bastion.Login, []hostAddress{{address: bastion.Address, config: config.HostKeys}}, access)
}

// completeLogin fills in the user, the port and the key.
func (r *loginResolver) completeLogin(
	login *desired.Login, files source.Login, access source.SSHAccess, config hostConfig,
) {
	if config.err != nil {
		r.problems.Add(cmp.Or(access.Config.At, configPosition(access)), "%v", config.err)
	}
	login.User = cmp.Or(login.User, config.User, defaultUser)
	login.Port = cmp.Or(login.Port, config.Port, defaultPort)

	if files.Key.Path != "" {
		login.Key = r.keys.load(files)
		return
	}

	at := configPosition(access)
	files.Key = source.File{Path: config.IdentityFile, At: at}
	files.Certificate = cmp.Or(files.Certificate, source.File{Path: config.CertificateFile, At: at})
	login.Key = r.keys.load(files)
	// OpenSSH also tries the agent's keys after an IdentityFile, unless IdentitiesOnly is set.
	if config.IdentityFile != "" && !config.IdentitiesOnly {
		login.Key = r.keys.withAgentFallback(login.Key)
	}
}
