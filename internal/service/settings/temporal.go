package settings

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/viper"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/service/statedir"
)

// loadTemporal fills in how to reach an external Temporal. StateDir must be set already.
func (s *Settings) loadTemporal(merged *viper.Viper, hasAddressFlag bool) error {
	err := s.Temporal.ApplyEnvVars(envLookup{merged: merged})
	s.Temporal.APIKey = strings.TrimSpace(s.Temporal.APIKey)

	// "slipway server env" prints variables with which other programs can reach the embedded server. If Slipway finds
	// them in its own environment, they still mean the embedded server and not an external one.
	if s.usesEmbeddedCertificate() && !hasAddressFlag {
		s.Temporal = envconfig.ClientConfigProfile{}
	}
	return err
}

func (s *Settings) usesEmbeddedCertificate() bool {
	stateDir, _ := filepath.Abs(s.StateDir) // A failure is reported when the state directory is opened.
	return s.Temporal.TLS != nil && s.Temporal.TLS.ClientKeyPath == statedir.Dir(stateDir).CertificatePath()
}

// envLookup presents the settings from all sources to Temporal's loader as if they were environment variables.
type envLookup struct {
	merged *viper.Viper
}

func (envLookup) Environ() []string { return os.Environ() }

func (l envLookup) LookupEnv(key string) (string, bool) {
	value := l.merged.GetString(key)
	return value, value != ""
}

// PinTemporal applies the temporal section of a spec. It returns an error if the settings disagree with that section.
func (s *Settings) PinTemporal(address, namespace string) error {
	current := s.Temporal
	disagree := func(inSpec, inSettings string) bool {
		return inSpec != "" && inSettings != "" && inSpec != inSettings
	}

	switch {
	case disagree(address, current.Address):
		return fmt.Errorf("the spec keeps its state at %s, but TEMPORAL_ADDRESS is %s; unset that, or change the spec",
			address, current.Address)
	case disagree(namespace, current.Namespace):
		return fmt.Errorf("the spec keeps its state in namespace %s, but TEMPORAL_NAMESPACE is %s; "+
			"unset that, or change the spec", namespace, current.Namespace)
	case namespace != "" && cmp.Or(address, current.Address) == "":
		return fmt.Errorf("the spec keeps its state in namespace %s of an external Temporal; "+
			"set temporal.address or TEMPORAL_ADDRESS", namespace)
	}

	s.Temporal.Address = cmp.Or(address, current.Address)
	s.Temporal.Namespace = cmp.Or(namespace, current.Namespace)
	return nil
}

// ClientOptions returns the options for connecting to the external Temporal.
func (s Settings) ClientOptions() (client.Options, error) {
	profile := s.Temporal
	if profile.TLS != nil && !profile.TLS.Disabled {
		inlined, err := inlineTLSFiles(*profile.TLS)
		if err != nil {
			return client.Options{}, err
		}
		profile.TLS = &inlined
	}
	return profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
}

// inlineTLSFiles replaces each path with the file's content. The SDK would read the files with no limit on their size.
func inlineTLSFiles(config envconfig.ClientConfigTLS) (envconfig.ClientConfigTLS, error) {
	files := []struct {
		path *string
		data *[]byte
	}{
		{&config.ClientCertPath, &config.ClientCertData},
		{&config.ClientKeyPath, &config.ClientKeyData},
		{&config.ServerCACertPath, &config.ServerCACertData},
	}
	for _, file := range files {
		// A setting that has both a path and data is left as it is, for the SDK to refuse.
		if *file.path == "" || len(*file.data) > 0 {
			continue
		}
		content, err := fileio.Read(*file.path, fileio.MaxConfigBytes)
		if err != nil {
			return config, err
		}
		if len(content) == 0 {
			return config, fmt.Errorf("%s is empty; name a PEM file", *file.path)
		}
		*file.path = ""
		*file.data = content
	}
	return config, nil
}
