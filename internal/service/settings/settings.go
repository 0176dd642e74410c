// Package settings reads the user's settings, which are what a spec does not say: where state is kept, and the
// credentials for Hetzner and Temporal. Flags override the environment, which overrides the settings file.
// Load is the entry point.
package settings

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.temporal.io/sdk/contrib/envconfig"
)

// Settings are the user's settings, from all sources.
type Settings struct {
	// StateDir is empty only for a user who has no home directory and has named no folder.
	StateDir string
	// KeyFile, if set, is used in place of the state directory's key.
	KeyFile         string
	HetznerToken    string
	HetznerEndpoint string
	// AgentSocket is the socket of the user's SSH agent, if any.
	AgentSocket string
	// Temporal has no address when the embedded server is to be used.
	Temporal envconfig.ClientConfigProfile
}

// AddFlags declares the settings that have flags. Secrets have none, since other users can read a command line.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("settings", "", "settings `file` (default ~/.config/slipway/settings.yaml; SLIPWAY_SETTINGS)")
	flags.String("state-dir", "", "state `folder` (default ~/.local/state/slipway; SLIPWAY_STATE_DIR)")
	flags.String("temporal-address", "", "`host:port` of an external Temporal (TEMPORAL_ADDRESS)")
	flags.String("temporal-namespace", "", "`namespace` on the external Temporal (TEMPORAL_NAMESPACE)")
}

// Load reads the settings. The flags must be those that AddFlags has declared.
func Load(flags *pflag.FlagSet) (Settings, error) {
	file, err := readFile(flagOrVariable(flags, "settings", "SLIPWAY_SETTINGS"))
	if err != nil {
		return Settings{}, err
	}
	merged, err := mergeSources(flags, file)
	if err != nil {
		return Settings{}, err
	}

	// These two do not go through viper, which would look for their variables without the prefix SLIPWAY_.
	stateDir := expandHome(flagOrVariable(flags, "state-dir", "SLIPWAY_STATE_DIR"))
	keyFile := expandHome(os.Getenv("SLIPWAY_KEY_FILE"))

	settings := Settings{
		StateDir:        cmp.Or(stateDir, file["state_dir"], userDir("XDG_STATE_HOME", ".local/state")),
		KeyFile:         cmp.Or(keyFile, file["key_file"]),
		HetznerToken:    strings.TrimSpace(merged.GetString("hcloud_token")),
		HetznerEndpoint: strings.TrimRight(strings.TrimSpace(merged.GetString("hcloud_endpoint")), "/"),
		AgentSocket:     os.Getenv("SSH_AUTH_SOCK"),
	}
	err = settings.loadTemporal(merged, flags.Changed("temporal-address"))
	return settings, err
}

// mergeSources looks a key up in the flags, then in the environment in upper case, and then in the file.
func mergeSources(flags *pflag.FlagSet, file map[string]string) (*viper.Viper, error) {
	merged := viper.New()
	merged.AutomaticEnv()
	for _, flag := range []string{"temporal-address", "temporal-namespace"} {
		key := strings.ReplaceAll(flag, "-", "_")
		if err := merged.BindPFlag(key, flags.Lookup(flag)); err != nil {
			return nil, err
		}
	}
	for key, value := range file {
		merged.SetDefault(key, value)
	}
	return merged, nil
}

func flagOrVariable(flags *pflag.FlagSet, flag, variable string) string {
	return cmp.Or(flags.Lookup(flag).Value.String(), os.Getenv(variable))
}

// userDir returns Slipway's folder in the directory that an XDG variable names, or else in that variable's default
// below the home directory. It returns "" for a user who has no home.
func userDir(xdgVariable, defaultBelowHome string) string {
	dir := os.Getenv(xdgVariable)
	if dir != "" {
		return filepath.Join(dir, "slipway")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, defaultBelowHome, "slipway")
}

// expandHome replaces a leading ~/ with the home directory, if there is one.
func expandHome(path string) string {
	belowHome, hasTilde := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !hasTilde || err != nil {
		return path
	}
	return filepath.Join(home, belowHome)
}
