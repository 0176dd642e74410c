package target

import (
	"os"
	"slices"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec"
)

// DefaultSpecFile is the spec that a command reads if --file is not given.
const DefaultSpecFile = "cluster.yaml"

// Specs finds and loads a command's spec.
type Specs struct {
	// Files is the value of --file: a spec and its overlays. "-" stands for stdin.
	Files []string
}

// Paths returns the files that --file names or, without it, the default file if that exists.
func (s Specs) Paths() ([]string, error) {
	if len(s.Files) > 0 {
		return s.Files, nil
	}
	_, err := os.Stat(DefaultSpecFile)
	if os.IsNotExist(err) {
		return nil, exit.Usagef("there is no %s here; name a spec with -f, or write one with slipway init", DefaultSpecFile)
	}
	return []string{DefaultSpecFile}, nil
}

// Load reads and validates the spec. It needs no connection, so the result has no enrolled machines.
func (s Specs) Load(options spec.Options) (*spec.Spec, error) {
	paths, err := s.Paths()
	if err != nil {
		return nil, err
	}
	loaded, err := spec.Load(options, paths...)
	if err != nil {
		return nil, err
	}

	// If the command names a task, the loader has checked that this task has the profile.
	needsProfileCheck := options.Profile != "" && options.Task == ""
	hasProfile := func(task desired.Task) bool { return task.Profile == options.Profile }
	if needsProfileCheck && !slices.ContainsFunc(loaded.Desired.Tasks, hasProfile) {
		return nil, exit.Usagef("no task has a profile %q", options.Profile)
	}
	return loaded, nil
}

// LoadIfAvailable is for a command that works without a spec, but can make use of one. It returns nil if there is no
// spec, or if the spec is invalid, is for another cluster, or comes from stdin, which has been consumed by then.
func (s Specs) LoadIfAvailable(clusterName string) *spec.Spec {
	paths, err := s.Paths()
	if err != nil || slices.Contains(paths, "-") {
		return nil
	}
	loaded, err := spec.Load(spec.Options{}, paths...)
	if err != nil || loaded.Cluster != clusterName {
		return nil
	}
	return loaded
}

// PrivateIPOption returns spec.Options.PrivateIP for a value of --ip, which is "public", "private" or "".
func PrivateIPOption(ip string) *bool {
	if ip == "" {
		return nil
	}
	return new(ip == "private")
}

// IPFlagValue is the inverse of PrivateIPOption.
func IPFlagValue(privateIP *bool) string {
	switch {
	case privateIP == nil:
		return ""
	case *privateIP:
		return "private"
	}
	return "public"
}
