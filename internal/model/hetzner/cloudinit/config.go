package cloudinit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	keysKey = "ssh_authorized_keys"
	// defaultEntry stands for the image's default user in the list of users.
	defaultEntry = "default"
)

// Config is the result of merging the cloud-configs of some user data.
type Config struct {
	root *yaml.Node
	// isIncomplete is true if a part that only the server can read, such as an include, may define users.
	isIncomplete bool
}

// Decode stores the configuration in a struct with YAML tags.
func (c Config) Decode(target any) error { return c.root.Decode(target) }

// AuthorizedKeys returns the keys of each user that has an entry of its own.
func (c Config) AuthorizedKeys() map[string][]string {
	keys := map[string][]string{}
	for _, entry := range c.userEntries() {
		name := scalarAt(entry, "name")
		if name == "" {
			continue
		}
		keys[name] = nil
		for _, key := range itemsOf(valueAt(c.account(name), keysKey)) {
			keys[name] = append(keys[name], key.Value)
		}
	}
	return keys
}

// userEntries returns users as a list, also if it is written as a string or a map.
func (c Config) userEntries() []*yaml.Node {
	users := valueAt(c.root, "users")
	switch {
	case users == nil:
		// The image's own list applies, and keys such as password refer to its default user.
		return []*yaml.Node{newString(defaultEntry)}
	case users.Kind != yaml.MappingNode:
		return itemsOf(users)
	}

	var entries []*yaml.Node
	for name, value := range fields(users) {
		if value.Kind == yaml.MappingNode {
			entries = append(entries, with(value, "name", newString(name)))
		} else if isTrue(value) {
			entries = append(entries, newString(name))
		}
	}
	return entries
}

// account returns the settings that cloud-init collects for a user from all entries with that name, or nil.
func (c Config) account(name string) *yaml.Node {
	defaultUsers := []*yaml.Node{valueAt(c.root, "user"), valueAt(valueAt(c.root, "system_info"), "default_user")}

	var merged *yaml.Node
	for _, entry := range slices.Concat(c.userEntries(), defaultUsers) {
		if scalarAt(entry, "name") != name {
			continue
		}
		for key, value := range fields(entry) {
			if valueAt(merged, key) == nil {
				merged = with(merged, key, value)
			}
		}
	}

	// Hyphens are the older spelling. cloud-init replaces them only after merging, so here the last value wins.
	var account *yaml.Node
	for key, value := range fields(merged) {
		account = with(account, strings.ReplaceAll(key, "-", "_"), value)
	}
	return account
}
