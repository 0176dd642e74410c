// Package settings reads what is not in the spec: from flags, then the environment, then the settings file.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/service/statedir"
)

// Settings are the user's.
type Settings struct {
	StateDir        string
	HetznerToken    string
	HetznerEndpoint string
	AgentSocket     string
	// KeyFile, if set, is used in place of the state directory's key.
	KeyFile string
	// Temporal has no address when the embedded server is to be used.
	Temporal envconfig.ClientConfigProfile
}

// keys are those of the settings file. In upper case they are the environment's, the first two after SLIPWAY_.
func keys() []string {
	return []string{
		"state_dir", "key_file", "hcloud_token", "hcloud_endpoint", "temporal_address", "temporal_namespace", "temporal_api_key", "temporal_tls",
		"temporal_tls_client_cert_path", "temporal_tls_client_cert_data", "temporal_tls_client_key_path", "temporal_tls_client_key_data",
		"temporal_tls_server_ca_cert_path", "temporal_tls_server_ca_cert_data", "temporal_tls_server_name", "temporal_tls_disable_host_verification",
	}
}

// AddFlags declares the settings that have flags. Secrets have none, since a command line is public.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("settings", "", "settings `file` (default ~/.config/slipway/settings.yaml; SLIPWAY_SETTINGS)")
	flags.String("state-dir", "", "state `folder` (default ~/.local/state/slipway; SLIPWAY_STATE_DIR)")
	flags.String("temporal-address", "", "`host:port` of an external Temporal (TEMPORAL_ADDRESS)")
	flags.String("temporal-namespace", "", "`namespace` on the external Temporal (TEMPORAL_NAMESPACE)")
}

// Load reads the settings.
func Load(flags *pflag.FlagSet) (Settings, error) {
	v := viper.New()
	v.AutomaticEnv()
	var err error
	for _, name := range []string{"settings", "state-dir", "temporal-address", "temporal-namespace"} {
		err = errors.Join(err, v.BindPFlag(strings.ReplaceAll(name, "-", "_"), flags.Lookup(name)))
	}
	// AutomaticEnv would look for these two without their prefix.
	chosenFile := cmp.Or(flags.Lookup("settings").Value.String(), os.Getenv("SLIPWAY_SETTINGS"))
	chosenDir := cmp.Or(flags.Lookup("state-dir").Value.String(), os.Getenv("SLIPWAY_STATE_DIR"))
	fileDir, fileErr := readFile(v, chosenFile)
	if err := errors.Join(err, fileErr); err != nil {
		return Settings{}, err
	}
	settings := Settings{
		StateDir:        cmp.Or(inHome(chosenDir), fileDir, userDir("XDG_STATE_HOME", ".local/state")),
		HetznerToken:    strings.TrimSpace(v.GetString("hcloud_token")),
		HetznerEndpoint: strings.TrimRight(strings.TrimSpace(v.GetString("hcloud_endpoint")), "/"),
		AgentSocket:     os.Getenv("SSH_AUTH_SOCK"),
	}
	settings.KeyFile = cmp.Or(inHome(os.Getenv("SLIPWAY_KEY_FILE")), v.GetString("file.key_file"))
	err = settings.Temporal.ApplyEnvVars(lookup{v})
	settings.Temporal.APIKey = strings.TrimSpace(settings.Temporal.APIKey)
	// What slipway server env prints is for other programs, and still means the embedded server.
	own, _ := filepath.Abs(settings.StateDir)
	if settings.Temporal.TLS != nil && settings.Temporal.TLS.ClientKeyPath == statedir.Dir(own).CertificatePath() && !flags.Changed("temporal-address") {
		settings.Temporal = envconfig.ClientConfigProfile{}
	}
	return settings, err
}

// readFile gives the file's values the lowest rank, and returns the state directory that it names.
// It is parsed like a spec, so that values stay as typed and faults have a position.
func readFile(v *viper.Viper, chosen string) (stateDir string, err error) {
	path := cmp.Or(inHome(chosen), filepath.Join(userDir("XDG_CONFIG_HOME", ".config"), "settings.yaml"))
	if _, err := os.Stat(path); chosen == "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		return "", nil
	}
	var problems document.Problems
	var values document.Map[document.Value[string]]
	node := document.ReadFile(path, &problems)
	if node != nil {
		document.Decode(node, "settings", &values, &problems)
	}
	for _, entry := range values {
		value := entry.V.V
		if !slices.Contains(keys(), entry.Key) {
			problems.Add(entry.At, "unknown setting %q%s", entry.Key, text.Suggest(entry.Key, keys()))
		}
		isPath := entry.Key == "state_dir" || entry.Key == "key_file" || strings.HasSuffix(entry.Key, "_path")
		if isPath && value != "" {
			value = inHome(value)
			if !filepath.IsAbs(value) {
				value = filepath.Join(filepath.Dir(path), value)
			}
		}
		v.SetDefault(entry.Key, value)
		if entry.Key == "state_dir" {
			stateDir = value
		} else if entry.Key == "key_file" {
			// Under a name that no variable has.
			v.SetDefault("file.key_file", value)
		}
	}
	return stateDir, problems.Err()
}

// userDir is empty for a user with no home.
func userDir(variable, fallback string) string {
	dir := os.Getenv(variable)
	if dir != "" {
		return filepath.Join(dir, "slipway")
	}
	home, err := os.UserHomeDir()
	if err == nil {
		return filepath.Join(home, fallback, "slipway")
	}
	return ""
}

func inHome(path string) string {
	home, err := os.UserHomeDir()
	if err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[len("~/"):])
	}
	return path
}

// lookup shows Temporal's own loader the settings as if they were all in the environment.
type lookup struct{ *viper.Viper }

func (lookup) Environ() []string { return os.Environ() }

func (l lookup) LookupEnv(key string) (string, bool) {
	value := l.GetString(key)
	return value, value != ""
}

// PinTemporal applies a spec's temporal section, and refuses settings that disagree with it.
func (s *Settings) PinTemporal(address, namespace string) error {
	t := s.Temporal
	switch {
	case address != "" && t.Address != "" && t.Address != address:
		return fmt.Errorf("the spec keeps its state at %s, but TEMPORAL_ADDRESS is %s; unset that, or change the spec", address, t.Address)
	case namespace != "" && t.Namespace != "" && t.Namespace != namespace:
		return fmt.Errorf("the spec keeps its state in namespace %s, but TEMPORAL_NAMESPACE is %s; unset that, or change the spec", namespace, t.Namespace)
	case namespace != "" && address == "" && t.Address == "":
		return fmt.Errorf("the spec keeps its state in namespace %s of an external Temporal; set temporal.address or TEMPORAL_ADDRESS", namespace)
	}
	s.Temporal.Address, s.Temporal.Namespace = cmp.Or(address, s.Temporal.Address), cmp.Or(namespace, s.Temporal.Namespace)
	return nil
}
