package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/slipway/slipway/internal/service/statedir"
)

// sources are the places that settings come from. In variables, @HOME@ stands for the home directory.
type sources struct {
	flags     []string
	variables map[string]string
	// file is the content of the default settings file.
	file string
}

// load reads settings in an empty home directory, with none of the variables of whoever runs the test.
func load(t *testing.T, home string, from sources) (Settings, error) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"SLIPWAY_", "TEMPORAL_", "HCLOUD_", "XDG_", "SSH_"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
			}
		}
	}
	t.Setenv("HOME", home)
	for name, value := range from.variables {
		t.Setenv(name, strings.ReplaceAll(value, "@HOME@", home))
	}
	if from.file != "" {
		dir := filepath.Join(home, ".config", "slipway")
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "settings.yaml"), []byte(from.file), 0o600))
	}

	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	AddFlags(flags)
	require.NoError(t, flags.Parse(from.flags))
	return Load(flags)
}

func TestWhereEachSettingComesFrom(t *testing.T) {
	stateDir := func(s Settings) string { return s.StateDir }
	keyFile := func(s Settings) string { return s.KeyFile }
	address := func(s Settings) string { return s.Temporal.Address }
	token := func(s Settings) string { return s.HetznerToken }
	endpoint := func(s Settings) string { return s.HetznerEndpoint }
	serverEnv := map[string]string{
		"TEMPORAL_ADDRESS":             "127.0.0.1:7233",
		"TEMPORAL_TLS_CLIENT_KEY_PATH": "@HOME@/.local/state/slipway/tls.pem",
	}

	for name, c := range map[string]struct {
		from    sources
		setting func(Settings) string
		want    string
	}{
		"the default state directory": {sources{}, stateDir, "@HOME@/.local/state/slipway"},
		"XDG moves the default": {
			sources{variables: map[string]string{"XDG_STATE_HOME": "/xdg"}}, stateDir, "/xdg/slipway",
		},
		"a path in the file is relative to the file": {
			sources{file: "state_dir: here"}, stateDir, "@HOME@/.config/slipway/here",
		},
		"a variable overrides the file": {
			sources{file: "state_dir: here", variables: map[string]string{"SLIPWAY_STATE_DIR": "~/there"}},
			stateDir, "@HOME@/there",
		},
		"a flag overrides a variable": {
			sources{flags: []string{"--state-dir=/flag"}, variables: map[string]string{"SLIPWAY_STATE_DIR": "/variable"}},
			stateDir, "/flag",
		},
		"a variable without the prefix is ignored": {
			sources{file: "key_file: ~/key", variables: map[string]string{"KEY_FILE": "/other"}}, keyFile, "@HOME@/key",
		},
		"an address in the file": {sources{file: "temporal_address: file:1"}, address, "file:1"},
		"an address in a variable": {
			sources{file: "temporal_address: file:1", variables: map[string]string{"TEMPORAL_ADDRESS": "variable:1"}},
			address, "variable:1",
		},
		"the output of server env means the embedded server": {sources{variables: serverEnv}, address, ""},
		"unless a flag names an address": {
			sources{flags: []string{"--temporal-address=flag:1"}, variables: serverEnv}, address, "flag:1",
		},
		"a value stays as it was typed": {sources{file: "hcloud_token: 0123"}, token, "0123"},
		"a pasted token is trimmed": {
			sources{variables: map[string]string{"HCLOUD_TOKEN": " abc\n"}}, token, "abc",
		},
		"an endpoint loses its last slash": {
			sources{file: "hcloud_endpoint: http://127.0.0.1:1/v1/"}, endpoint, "http://127.0.0.1:1/v1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			settings, err := load(t, home, c.from)
			require.NoError(t, err)
			assert.Equal(t, strings.ReplaceAll(c.want, "@HOME@", home), c.setting(settings))
		})
	}
}

func TestABadSettingsFileIsAnError(t *testing.T) {
	_, err := load(t, t.TempDir(), sources{file: "state_dir: a\nhcloud_tokn: b"})
	require.ErrorContains(t, err, "settings.yaml:2")
	require.ErrorContains(t, err, `unknown setting "hcloud_tokn"; did you mean "hcloud_token"?`)

	_, err = load(t, t.TempDir(), sources{flags: []string{"--settings=~/missing.yaml"}})
	assert.ErrorContains(t, err, "missing.yaml", "only the default file is optional")
}

func TestPinTemporal(t *testing.T) {
	type place struct{ address, namespace string }
	for name, c := range map[string]struct {
		settings, spec, want place
		wantErr              string
	}{
		"neither names one":      {},
		"only the spec":          {spec: place{"a:1", "n"}, want: place{"a:1", "n"}},
		"each has a part":        {settings: place{"a:1", ""}, spec: place{"", "n"}, want: place{"a:1", "n"}},
		"another address":        {settings: place{"a:1", ""}, spec: place{"b:1", ""}, wantErr: "TEMPORAL_ADDRESS is a:1"},
		"another namespace":      {settings: place{"a:1", "m"}, spec: place{"", "n"}, wantErr: "TEMPORAL_NAMESPACE is m"},
		"a namespace of nowhere": {spec: place{"", "n"}, wantErr: "set temporal.address"},
	} {
		t.Run(name, func(t *testing.T) {
			profile := envconfig.ClientConfigProfile{Address: c.settings.address, Namespace: c.settings.namespace}
			s := Settings{Temporal: profile}
			err := s.PinTemporal(c.spec.address, c.spec.namespace)
			if c.wantErr != "" {
				assert.ErrorContains(t, err, c.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, place{s.Temporal.Address, s.Temporal.Namespace})
		})
	}
}

func TestClientOptionsReadTheTLSFiles(t *testing.T) {
	certificate, err := statedir.Dir(t.TempDir()).Certificate()
	require.NoError(t, err)
	files := &envconfig.ClientConfigTLS{ClientCertPath: certificate.Path, ClientKeyPath: certificate.Path}
	settings := Settings{Temporal: envconfig.ClientConfigProfile{Address: "127.0.0.1:1", TLS: files}}

	options, err := settings.ClientOptions()
	require.NoError(t, err)
	assert.Len(t, options.ConnectionOptions.TLS.Certificates, 1)
	assert.Equal(t, certificate.Path, files.ClientCertPath, "the settings themselves stay unchanged")

	require.NoError(t, os.Truncate(certificate.Path, 0))
	_, err = settings.ClientOptions()
	assert.ErrorContains(t, err, "is empty; name a PEM file")
}
