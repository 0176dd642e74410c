package settings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
)

// fileKeys are the keys that the settings file may have. In upper case, each is also an environment variable.
// The variables for the first two start with SLIPWAY_.
func fileKeys() []string {
	return []string{
		"state_dir",
		"key_file",
		"hcloud_token",
		"hcloud_endpoint",
		"temporal_address",
		"temporal_namespace",
		"temporal_api_key",
		"temporal_tls",
		"temporal_tls_client_cert_path",
		"temporal_tls_client_cert_data",
		"temporal_tls_client_key_path",
		"temporal_tls_client_key_data",
		"temporal_tls_server_ca_cert_path",
		"temporal_tls_server_ca_cert_data",
		"temporal_tls_server_name",
		"temporal_tls_disable_host_verification",
	}
}

// readFile returns the values in the settings file. With no chosen path it reads the default file, which is optional.
//
// The file is parsed like a spec and not by viper, so that values stay as they were typed and errors have a position.
func readFile(chosenPath string) (map[string]string, error) {
	values := map[string]string{}
	path := expandHome(chosenPath)
	if path == "" {
		path = filepath.Join(userDir("XDG_CONFIG_HOME", ".config"), "settings.yaml")
		_, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return values, nil
		}
	}

	var problems document.Problems
	var entries document.Map[document.Value[string]]
	root := document.ReadFile(path, &problems)
	if root != nil {
		document.Decode(root, "settings", &entries, &problems)
	}

	for _, entry := range entries {
		if !slices.Contains(fileKeys(), entry.Key) {
			problems.Add(entry.At, "unknown setting %q%s", entry.Key, text.Suggest(entry.Key, fileKeys()))
		}
		value := entry.V.V
		if isPathKey(entry.Key) && value != "" {
			value = resolvePath(value, filepath.Dir(path))
		}
		values[entry.Key] = value
	}
	return values, problems.Err()
}

func isPathKey(key string) bool {
	return key == "state_dir" || key == "key_file" || strings.HasSuffix(key, "_path")
}

// resolvePath takes a relative path to start at the folder of the settings file.
func resolvePath(path, settingsDir string) string {
	path = expandHome(path)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(settingsDir, path)
}
