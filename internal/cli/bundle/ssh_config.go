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
	// systemFile is the system-wide configuration. It is empty unless that says something about host keys.
	systemFile string
	bastions   map[bastionLookup]hostConfig
}

type bastionLookup struct {
	configPath string
	address    string
}

func newConfigReader() *configReader {
	return &configReader{systemFile: sshconfig.SystemFile(), bastions: map[bastionLookup]hostConfig{}}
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
	config := r.read(ctx, host.Address, access)
	if config.err == nil && connectsToPrivateAddress(host) {
		private := r.read(ctx, host.PrivateAddress, access)
		config.privateHostKeys = private.HostKeys
		config.err = private.err
	}
	return config
}

// readBastion evaluates the configuration once for each bastion, however many servers are behind it.
func (r *configReader) readBastion(ctx context.Context, address string, access source.SSHAccess) hostConfig {
	lookup := bastionLookup{configPath: access.Config.Path, address: address}
	if _, ok := r.bastions[lookup]; !ok {
		r.bastions[lookup] = r.read(ctx, address, access)
	}
	return r.bastions[lookup]
}

// read takes everything from the user's file, and only the settings for host keys also from the system-wide one.
func (r *configReader) read(ctx context.Context, destination string, access source.SSHAccess) hostConfig {
	var config hostConfig
	if destination == "" {
		return config
	}

	var paths []string
	userFile := configFile(access)
	if userFile != "" {
		paths = append(paths, userFile)
		config.Host, config.err = sshconfig.Read(ctx, destination, userFile)
	}

	// As with ssh -F, a file that the spec names replaces the system-wide one too.
	usesSystemFile := r.systemFile != "" && access.Config.Path == ""
	if config.err == nil && usesSystemFile {
		combined, err := sshconfig.Read(ctx, destination, append(paths, r.systemFile)...)
		config.HostKeys = combined.HostKeys
		config.err = err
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

func configPosition(access source.SSHAccess) document.Position {
	return document.Position{File: configFile(access)}
}
