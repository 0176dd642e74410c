package settings

import (
	"fmt"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/slipway/slipway/internal/base/fileio"
)

// ClientOptions returns how to connect to the external Temporal. It reads the TLS files itself, since the SDK has no limit.
func (s Settings) ClientOptions() (client.Options, error) {
	profile := s.Temporal
	if profile.TLS != nil && !profile.TLS.Disabled {
		tls := *profile.TLS
		profile.TLS = &tls
		files := map[*string]*[]byte{
			&tls.ClientCertPath: &tls.ClientCertData, &tls.ClientKeyPath: &tls.ClientKeyData, &tls.ServerCACertPath: &tls.ServerCACertData,
		}
		for path, data := range files {
			// The SDK refuses a path beside data.
			if *path == "" || len(*data) > 0 {
				continue
			}
			content, err := fileio.Read(*path, fileio.MaxConfigBytes)
			if err != nil {
				return client.Options{}, err
			}
			if len(content) == 0 {
				return client.Options{}, fmt.Errorf("%s is empty; name a PEM file", *path)
			}
			*path, *data = "", content
		}
	}
	return profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
}
