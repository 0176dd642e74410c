package bundle

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fileio"
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/sshconfig"
)

// gatherer reads each file once, however many servers name it.
type gatherer struct {
	*Bundle
	operator   Operator
	problems   document.Problems
	keyNames   map[[2]string]string
	knownHosts map[string]hostkey.KnownHosts
	keyFiles   map[string][]string
	bastions   map[[2]string]configured
}

// configured is what the SSH configuration says of a host.
type configured struct {
	sshconfig.Host
	err error
}

func configFile(access spec.Access) string {
	home, _ := os.UserHomeDir()
	path := cmp.Or(access.Config.Path, filepath.Join(home, ".ssh", "config"))
	if info, err := os.Stat(path); err == nil && info.Size() == 0 || err != nil && access.Config.Path == "" {
		return ""
	}
	return path
}

func readConfig(ctx context.Context, access spec.Access, destination string) (c configured) {
	if path := configFile(access); path != "" && destination != "" {
		if _, c.err = os.Stat(path); c.err == nil {
			c.Host, c.err = sshconfig.Read(ctx, path, destination)
		}
	}
	return c
}

func (g *gatherer) readConfigs(ctx context.Context) []configured {
	configs := make([]configured, len(g.Access))
	var group errgroup.Group
	group.SetLimit(8)
	for i, access := range g.Access {
		group.Go(func() error {
			// An enrolled machine is reached as it was when no command was at hand.
			if server := g.Plan.Servers[i]; !server.Enrolled {
				configs[i] = readConfig(ctx, access, server.Address)
			}
			return nil
		})
	}
	_ = group.Wait() // Each error is in its own place.
	return configs
}

// completeHost fills in what the spec leaves open: from the SSH configuration, and then from the defaults.
func (g *gatherer) completeHost(ctx context.Context, host *plan.Host, access spec.Access, config configured) {
	settings := &host.SSH
	host.Address = cmp.Or(config.HostName, host.Address)
	addresses := []string{host.Address}
	if settings.PrivateIP && host.Hetzner == nil {
		addresses = []string{host.PrivateAddress, host.Address}
	}
	g.completeLogin(&settings.Login, addresses, access.Host, access, config)
	settings.AuthorizedKeys = g.keySet(access.AuthorizedKeys)
	switch {
	case settings.Bastion != nil && settings.Bastion.Server != "":
	case settings.Bastion != nil:
		g.completeBastion(ctx, settings.Bastion, access)
	case access.BastionGiven:
	case config.Proxied || strings.Contains(config.Jump, ","):
		g.problems.Add(access.At, "the SSH configuration reaches %s by a ProxyCommand or several jumps, which Slipway cannot; name one host in ssh.bastion, or none with bastion: {}", host.Name)
	case config.Jump != "":
		settings.Bastion = &plan.Bastion{Address: config.Jump}
		g.completeBastion(ctx, settings.Bastion, access)
	}
}

func (g *gatherer) completeBastion(ctx context.Context, bastion *plan.Bastion, access spec.Access) {
	key := [2]string{access.Config.Path, bastion.Address}
	config, known := g.bastions[key]
	if !known {
		if config = readConfig(ctx, access, bastion.Address); g.bastions == nil {
			g.bastions = map[[2]string]configured{}
		}
		g.bastions[key] = config
	}
	if config.Proxied || config.Jump != "" {
		g.problems.Add(access.At, "the SSH configuration reaches the bastion %s through a proxy of its own, which Slipway cannot; set ssh.config to /dev/null, or change it", bastion.Address)
	}
	login := access.Bastion
	if login.Key.Path == "" && config.IdentityFile == "" {
		login = access.Host
	}
	bastion.Address = cmp.Or(config.HostName, bastion.Address)
	g.completeLogin(&bastion.Login, []string{bastion.Address}, login, access, config)
}

// completeLogin trusts what known_hosts says of the first of the addresses that it knows. A Hetzner server's is empty.
func (g *gatherer) completeLogin(login *plan.Login, addresses []string, files spec.Login, access spec.Access, config configured) {
	if config.err != nil {
		g.problems.Add(cmp.Or(access.Config.At, document.Position{File: configFile(access)}), "%v", config.err)
	}
	login.User, login.Port = cmp.Or(login.User, config.User, "root"), cmp.Or(login.Port, config.Port, 22)
	configuredKey := files.Key.Path == "" && config.IdentityFile != ""
	if files.Key.Path == "" {
		at := document.Position{File: configFile(access)}
		files.Key, files.Certificate = spec.File{Path: config.IdentityFile, At: at}, cmp.Or(files.Certificate, spec.File{Path: config.CertificateFile, At: at})
	}
	if login.Key = g.loginKey(files); configuredKey && !config.IdentitiesOnly {
		key := g.keys[login.Key]
		key.OrAgent, login.Key = true, login.Key+" or the agent"
		g.keys[login.Key] = key
	}
	port := login.Port
	if config.KeyAlias != "" {
		addresses, port = []string{config.KeyAlias}, 22
	}
	for _, address := range addresses {
		if address != "" && login.Trust.FirstContact() {
			revoked := login.Trust.Revoked
			login.Trust = g.known(access.KnownHosts, config.KnownHosts).Lookup(address, port)
			login.Trust.Revoked = append(login.Trust.Revoked, revoked...)
		}
	}
}

func (g *gatherer) known(named spec.File, configured []string) hostkey.KnownHosts {
	home, _ := os.UserHomeDir()
	paths := slices.Concat(configured, []string{filepath.Join(home, ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"})
	if named.Path != "" {
		paths = []string{named.Path}
	}
	key := strings.Join(paths, "\n")
	if known, read := g.knownHosts[key]; read {
		return known
	}
	var known hostkey.KnownHosts
	for _, path := range paths {
		content, err := os.ReadFile(path)
		switch {
		case err != nil && named.Path != "":
			g.problems.Add(named.At, "cannot read known_hosts: %v", err)
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			g.problems.Add(document.Position{File: path}, "cannot be read (%v); mend that, or name another file in ssh.known_hosts", err)
		}
		known = append(known, hostkey.ParseKnownHosts(document.ToUTF8(content))...)
	}
	g.knownHosts[key] = known
	return known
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
	if g.Plan.KeySets == nil {
		g.Plan.KeySets = map[digest.Digest][]string{}
	}
	g.Plan.KeySets[name] = lines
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
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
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
	if g.Plan.Enrollment == nil {
		return
	}
	for i, access := range g.TemplateAccess {
		host := &g.Plan.Enrollment.Templates[i].Host
		if g.completeHost(ctx, host, access, configured{}); host.SSH.Bastion == nil {
			continue
		}
		if at := slices.Index(g.Plan.ServerNames(), host.SSH.Bastion.Server); at >= 0 {
			host.SSH.Bastion.Login = g.Plan.Servers[at].SSH.Login
		}
	}
}
