package bundle

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/spec/source"
)

const (
	defaultUser = "root"
	defaultPort = 22
)

// loginConfig is what the SSH configuration says about a login, before it is sealed.
type loginConfig struct {
	keys         sshtarget.Config
	proxyCommand string
}

// loginResolver fills in what a spec leaves open about logging in: first from the SSH configuration, and then from the
// defaults.
type loginResolver struct {
	problems       *document.Problems
	configs        *configReader
	keys           *keyLoader
	trust          *trustLoader
	authorizedKeys *authorizedKeysLoader
	// byLoginID has the same keys as Credentials.SSHConfigs.
	byLoginID map[string]loginConfig
}

func newLoginResolver(keys *keyLoader, problems *document.Problems) *loginResolver {
	return &loginResolver{
		problems:       problems,
		configs:        newConfigReader(),
		keys:           keys,
		trust:          newTrustLoader(problems),
		authorizedKeys: newAuthorizedKeysLoader(problems),
		byLoginID:      map[string]loginConfig{},
	}
}

// completeCluster completes the logins of the servers, of the enrollment templates, and of the tunnel to Kubernetes.
func (r *loginResolver) completeCluster(ctx context.Context, s *spec.Spec) {
	cluster := &s.Desired
	var hosts []*desired.Host

	configs := r.configs.readServers(ctx, cluster.Servers, s.SSHAccess)
	for i, access := range s.SSHAccess {
		host := &cluster.Servers[i].Host
		config := r.completeHost(ctx, host, access, configs[i])
		if host.Hetzner != nil {
			config.keys = r.keysForAnyHost(ctx, access)
		}
		r.byLoginID[protocol.ServerLoginID(host.Name)] = config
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
			bastion.Via = server.SSH.Bastion
		}
	}

	if cluster.Kubernetes != nil && cluster.Kubernetes.ThroughBastion != nil {
		r.completeNamedBastion(ctx, cluster.Kubernetes.ThroughBastion, s.Kubernetes.Bastion)
	}
	if len(r.authorizedKeys.sets) > 0 {
		cluster.KeySets = r.authorizedKeys.sets
	}
}

func (r *loginResolver) completeHost(
	ctx context.Context, host *desired.Host, access source.SSHAccess, config hostConfig,
) loginConfig {
	settings := &host.SSH
	host.Address = cmp.Or(config.HostName, host.Address)

	addresses := []hostAddress{{address: host.Address, config: config.HostKeys}}
	if connectsToPrivateAddress(host) {
		private := hostAddress{address: host.PrivateAddress, config: config.privateHostKeys}
		addresses = slices.Insert(addresses, 0, private)
	}
	completed := loginConfig{keys: r.completeLogin(ctx, &settings.Login, access.Host, access, config)}
	r.trust.complete(&settings.Login, addresses, access)
	settings.AuthorizedKeys = r.authorizedKeys.addSet(access.AuthorizedKeys)

	switch {
	case settings.Bastion == nil && !access.BastionIsSet:
		completed.proxyCommand = r.proxyCommand(addresses[0].address, access, config)
		settings.Bastion = r.jumpHost(ctx, access, config, nil)
	case settings.Bastion != nil && settings.Bastion.Server == "":
		r.completeNamedBastion(ctx, settings.Bastion, access)
	}
	return completed
}

// keysForAnyHost returns the keys and the agent that the configuration has for all hosts. A Hetzner server can do
// without them, so it takes them only as a fallback, and a configuration that cannot be read is no problem.
func (r *loginResolver) keysForAnyHost(ctx context.Context, access source.SSHAccess) sshtarget.Config {
	config := r.configs.readShared(ctx, destinationOf(anyHost, desired.Login{}), access)
	if access.Host.Key.Path != "" {
		return sshtarget.Config{Agent: config.Agent()}
	}
	keys, _ := config.Keys()
	keys.IsFallback = true
	return keys
}

// connectsToPrivateAddress reports whether an existing host is reached at the private_address in the spec.
func connectsToPrivateAddress(host *desired.Host) bool {
	return host.SSH.PrivateIP && host.Hetzner == nil
}

func (r *loginResolver) proxyCommand(address string, access source.SSHAccess, config hostConfig) string {
	command, err := config.ProxyCommand(address)
	r.reportConfigError(access, err)
	return command
}

// completeLogin fills in the user, the port and the key. It returns what else the worker needs of the configuration.
func (r *loginResolver) completeLogin(
	ctx context.Context, login *desired.Login, files source.Login, access source.SSHAccess, config hostConfig,
) sshtarget.Config {
	r.reportConfigError(access, config.err)
	login.User = cmp.Or(login.User, config.User, defaultUser)
	login.Port = cmp.Or(login.Port, config.Port, defaultPort)

	if files.Key.Path != "" {
		login.Key = r.keys.load(ctx, files, config.Agent())
		return sshtarget.Config{Agent: config.Agent(), LegacyAlgorithms: config.LegacyAlgorithms()}
	}

	keys, err := config.Keys()
	r.reportConfigError(access, err)
	login.Key, keys.CopiedFile = r.keys.loadConfigured(ctx, files, keys)
	keys.CopyIsPublic = r.keys.cannotSign[keys.CopiedFile]
	return keys
}

func (r *loginResolver) reportConfigError(access source.SSHAccess, err error) {
	if err != nil {
		r.problems.Add(configPosition(access), "%v", err)
	}
}
