package bundle

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconfig"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec"
)

// gatherer reads each file once, however many servers name it.
type gatherer struct {
	*Bundle
	operator   Operator
	problems   document.Problems
	keyNames   map[[2]string]string
	knownHosts map[string]hostkey.KnownHosts
	revoked    map[string]hostkey.Trust
	// systemConfig is the machine's SSH configuration, if it says anything about host keys.
	systemConfig string
	keyFiles     map[string][]string
	bastions     map[[2]string]configured
}

// configured is what the SSH configuration says of a host.
type configured struct {
	sshconfig.Host
	// private is about the host's private address, if that is the one to connect to.
	private sshconfig.HostKeys
	err     error
}

func configFile(access spec.Access) string {
	home, _ := os.UserHomeDir()
	path := cmp.Or(access.Config.Path, filepath.Join(home, ".ssh", "config"))
	info, err := os.Stat(path)
	if err == nil && isEmpty(info) || err != nil && access.Config.Path == "" {
		return ""
	}
	return path
}

// isEmpty is false for a pipe, whose size says nothing.
func isEmpty(info fs.FileInfo) bool {
	return info.Size() == 0 && info.Mode()&fs.ModeNamedPipe == 0
}

func (g *gatherer) readConfig(ctx context.Context, access spec.Access, destination string) (c configured) {
	if destination == "" {
		return c
	}
	var paths []string
	path := configFile(access)
	if path != "" {
		paths = append(paths, path)
		c.Host, c.err = sshconfig.Read(ctx, destination, path)
	}
	// As with ssh -F, a file that the spec names stands alone.
	if c.err == nil && g.systemConfig != "" && access.Config.Path == "" {
		var whole sshconfig.Host
		whole, c.err = sshconfig.Read(ctx, destination, append(paths, g.systemConfig)...)
		c.HostKeys = whole.HostKeys
	}
	return c
}

func (g *gatherer) readHostConfig(ctx context.Context, access spec.Access, host desired.Host) configured {
	c := g.readConfig(ctx, access, host.Address)
	if c.err == nil && host.SSH.PrivateIP && host.Hetzner == nil {
		private := g.readConfig(ctx, access, host.PrivateAddress)
		c.private, c.err = private.HostKeys, private.err
	}
	return c
}

func (g *gatherer) readConfigs(ctx context.Context) []configured {
	configs := make([]configured, len(g.SSHAccess))
	var group errgroup.Group
	group.SetLimit(8)
	for i, access := range g.SSHAccess {
		group.Go(func() error {
			// An enrolled machine is reached as it was when no command was at hand.
			server := g.Desired.Servers[i]
			if !server.Enrolled {
				configs[i] = g.readHostConfig(ctx, access, server.Host)
			}
			return nil
		})
	}
	_ = group.Wait() // Each error is in its own place.
	return configs
}

// completeHost fills in what the spec leaves open: from the SSH configuration, and then from the defaults.
func (g *gatherer) completeHost(ctx context.Context, host *desired.Host, access spec.Access, config configured) {
	settings := &host.SSH
	host.Address = cmp.Or(config.HostName, host.Address)
	names := []hostName{{host.Address, config.HostKeys}}
	if settings.PrivateIP && host.Hetzner == nil {
		names = slices.Insert(names, 0, hostName{host.PrivateAddress, config.private})
	}
	g.completeLogin(&settings.Login, names, access.Host, access, config)
	settings.AuthorizedKeys = g.keySet(access.AuthorizedKeys)
	switch {
	case settings.Bastion != nil && settings.Bastion.Server != "":
	case settings.Bastion != nil:
		g.completeBastion(ctx, settings.Bastion, access)
	case access.BastionGiven:
	case config.HasProxyCommand || strings.Contains(config.ProxyJump, ","):
		g.problems.Add(access.At, "the SSH configuration reaches %s by a ProxyCommand or several jumps, which Slipway cannot; name one host in ssh.bastion, or none with bastion: {}", host.Name)
	case config.ProxyJump != "":
		settings.Bastion = &desired.Bastion{Address: config.ProxyJump}
		g.completeBastion(ctx, settings.Bastion, access)
	}
}

func (g *gatherer) completeBastion(ctx context.Context, bastion *desired.Bastion, access spec.Access) {
	key := [2]string{access.Config.Path, bastion.Address}
	config, known := g.bastions[key]
	if !known {
		config = g.readConfig(ctx, access, bastion.Address)
		if g.bastions == nil {
			g.bastions = map[[2]string]configured{}
		}
		g.bastions[key] = config
	}
	if config.HasProxyCommand || config.ProxyJump != "" {
		g.problems.Add(access.At, "the SSH configuration reaches the bastion %s through a proxy of its own, which Slipway cannot; set ssh.config to /dev/null, or change it", bastion.Address)
	}
	login := access.Bastion
	if login.Key.Path == "" && config.IdentityFile == "" {
		login = access.Host
	}
	bastion.Address = cmp.Or(config.HostName, bastion.Address)
	g.completeLogin(&bastion.Login, []hostName{{bastion.Address, config.HostKeys}}, login, access, config)
}

func (g *gatherer) completeLogin(login *desired.Login, names []hostName, files spec.Login, access spec.Access, config configured) {
	if config.err != nil {
		g.problems.Add(cmp.Or(access.Config.At, document.Position{File: configFile(access)}), "%v", config.err)
	}
	login.User, login.Port = cmp.Or(login.User, config.User, "root"), cmp.Or(login.Port, config.Port, 22)
	configuredKey := files.Key.Path == "" && config.IdentityFile != ""
	if files.Key.Path == "" {
		at := document.Position{File: configFile(access)}
		files.Key, files.Certificate = spec.File{Path: config.IdentityFile, At: at}, cmp.Or(files.Certificate, spec.File{Path: config.CertificateFile, At: at})
	}
	login.Key = g.loginKey(files)
	if configuredKey && !config.IdentitiesOnly {
		key := g.keys[login.Key]
		key.OrAgent, login.Key = true, login.Key+" or the agent"
		g.keys[login.Key] = key
	}
	g.completeTrust(login, names, access)
}

// keySet adds a list of authorized keys to the plan, and returns its name there.
func (g *gatherer) keySet(sources []spec.File) digest.Digest {
	var lines []string
	for _, source := range sources {
		key := source.Path + "\n" + source.Content
		if _, read := g.keyFiles[key]; !read {
			g.keyFiles[key] = g.readAuthorizedKeys(source)
		}
		lines = append(lines, g.keyFiles[key]...)
	}
	if len(lines) == 0 {
		return ""
	}
	name := digest.Of([]byte(strings.Join(lines, "\n")))
	if g.Desired.KeySets == nil {
		g.Desired.KeySets = map[digest.Digest][]string{}
	}
	g.Desired.KeySets[name] = lines
	return name
}

func (g *gatherer) readAuthorizedKeys(source spec.File) (lines []string) {
	content, err := []byte(source.Content), error(nil)
	if source.Path != "" {
		content, err = fileio.Read(source.Path, fileio.MaxKeyBytes)
	}
	if err != nil {
		g.problems.Add(source.At, "this is neither a public key nor a readable file of them: %v", err)
	}
	for number, line := range strings.Split(string(document.ToUTF8(content)), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if strings.Contains(line, "\r") || new(hostkey.Key).UnmarshalText([]byte(line)) != nil {
			g.problems.Add(document.Position{File: source.Path, Line: number + 1, Column: 1}, "this is not a public key; put one on each line, as in authorized_keys")
			return nil
		}
		lines = append(lines, line)
	}
	return lines
}

// completeTemplates must follow the servers, whose logins a bastion among them takes.
func (g *gatherer) completeTemplates(ctx context.Context) {
	if g.Desired.Enrollment == nil {
		return
	}
	for i, access := range g.TemplateSSHAccess {
		host := &g.Desired.Enrollment.Templates[i].Host
		g.completeHost(ctx, host, access, configured{})
		if host.SSH.Bastion == nil {
			continue
		}
		at := slices.Index(g.Desired.ServerNames(), host.SSH.Bastion.Server)
		if at >= 0 {
			host.SSH.Bastion.Login = g.Desired.Servers[at].SSH.Login
		}
	}
}
