package bundle

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/client/sshconfig"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/source"
)

// maxParallelConfigReads limits how many ssh processes evaluate the configuration at once.
const maxParallelConfigReads = 8

// anyHost is looked up for a Hetzner server, whose address the spec does not know. No such host can exist, so only the
// settings for all hosts apply to it.
const anyHost = "slipway.invalid"

// hostConfig is what the operator's SSH configuration says about one host.
type hostConfig struct {
	sshconfig.Host
	// privateHostKeys is for the host's private address. It is set only if that is the one to connect to.
	privateHostKeys sshconfig.HostKeys
	// err is kept here and reported later, because the configurations are read concurrently.
	err error
}

// configReader evaluates the operator's SSH configuration.
type configReader struct {
	// systemFile is the system-wide configuration. It is empty unless that says something about logging in.
	systemFile string
	shared     map[sharedLookup]hostConfig
}

type sharedLookup struct {
	configPath  string
	destination sshconfig.Destination
}

func newConfigReader() *configReader {
	return &configReader{systemFile: sshconfig.SystemFile(), shared: map[sharedLookup]hostConfig{}}
}

// readServers returns the configuration of each server that access has an entry for.
func (r *configReader) readServers(
	ctx context.Context, servers []desired.Server, access []source.SSHAccess,
) []hostConfig {
	configs := make([]hostConfig, len(access))
	var group errgroup.Group
	group.SetLimit(maxParallelConfigReads)
	for i := range access {
		// An enrolled machine must be reached in the same way as by the worker that enrolled it, which has no
		// configuration.
		if servers[i].Enrolled {
			continue
		}
		group.Go(func() error {
			configs[i] = r.readHost(ctx, &servers[i].Host, access[i])
			return nil
		})
	}
	_ = group.Wait() // Each error is in its hostConfig.
	return configs
}

func (r *configReader) readHost(ctx context.Context, host *desired.Host, access source.SSHAccess) hostConfig {
	config := r.read(ctx, destinationOf(host.Address, host.SSH.Login), access)
	if config.err == nil && connectsToPrivateAddress(host) {
		private := r.read(ctx, destinationOf(host.PrivateAddress, host.SSH.Login), access)
		config.privateHostKeys = private.HostKeys
		config.err = private.err
	}
	return config
}

// destinationOf passes the spec's user and port on to ssh, since a Match block or a token may depend on them.
func destinationOf(address string, login desired.Login) sshconfig.Destination {
	return sshconfig.Destination{Host: address, User: login.User, Port: login.Port, DefaultUser: defaultUser}
}

// readShared evaluates the configuration once for a destination, however many servers need it.
func (r *configReader) readShared(
	ctx context.Context, destination sshconfig.Destination, access source.SSHAccess,
) hostConfig {
	lookup := sharedLookup{configPath: access.Config.Path, destination: destination}
	if _, ok := r.shared[lookup]; !ok {
		r.shared[lookup] = r.read(ctx, destination, access)
	}
	return r.shared[lookup]
}

func (r *configReader) read(
	ctx context.Context, destination sshconfig.Destination, access source.SSHAccess,
) hostConfig {
	var paths []string
	userFile := configFile(access)
	if userFile != "" {
		paths = append(paths, userFile)
	}
	// As with ssh -F, a file that the spec names replaces the system-wide one too.
	if r.systemFile != "" && access.Config.Path == "" {
		paths = append(paths, r.systemFile)
	}

	var config hostConfig
	if destination.Host != "" && len(paths) > 0 {
		config.Host, config.err = sshconfig.Read(ctx, destination, paths...)
	}
	return config
}

// configFile returns the path of the user's SSH configuration, or "" if there is nothing to read. A missing file is
// returned only if the spec names it, so that reading it reports the error.
func configFile(access source.SSHAccess) string {
	home, _ := os.UserHomeDir()
	path := cmp.Or(access.Config.Path, filepath.Join(home, ".ssh", "config"))
	info, err := os.Stat(path)
	if err != nil {
		return access.Config.Path
	}

	// The size of a pipe says nothing about its content.
	isEmpty := info.Size() == 0 && info.Mode()&fs.ModeNamedPipe == 0
	if isEmpty {
		return ""
	}
	return path
}

// configPosition returns where a problem with the SSH configuration is reported.
func configPosition(access source.SSHAccess) document.Position {
	return cmp.Or(access.Config.At, document.Position{File: configFile(access)}, access.At)
}
