package cloudinit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	rootUser = "root"
	sudoRule = "ALL=(ALL) NOPASSWD:ALL"

	// mergeAppend has no merger for strings, since that would replace a string of the user's with Slipway's list.
	mergeAppend = "list(append)+dict(no_replace,recurse_list)"

	// LoginCommand is the $0 of the command that authorizes the login key. Its arguments are the user and the key.
	LoginCommand = "slipway-login"
	loginScript  = `set -e
getent passwd "$1" >/dev/null || { groupadd -f "$1"; useradd -m -g "$1" -s /bin/bash "$1"; }
dir=$(getent passwd "$1" | cut -d: -f6)/.ssh
grep -qsxF -e "$2" "$dir/authorized_keys" ||
runuser -u "$1" -- sh -c 'umask 77; mkdir -p "$1"; printf "\n%s\n" "$2" >>"$1/authorized_keys"' sh "$dir" "$2"`
)

// user is an entry of users.
type user struct {
	Name  string `json:"name"  yaml:"name"`
	Shell string `json:"shell" yaml:"shell"`
	// Without PrimaryGroup, useradd fails if a group of the user's name exists, as admin does on Ubuntu. cloud-init
	// creates a missing primary group only for an entry that has Groups.
	PrimaryGroup string   `json:"primary_group"       yaml:"primary_group"`
	Groups       string   `json:"groups"              yaml:"groups"`
	Sudo         string   `json:"sudo"                yaml:"sudo"`
	Keys         []string `json:"ssh_authorized_keys" yaml:"ssh_authorized_keys"`
}

func newLoginUser(settings Settings) user {
	return user{
		Name:         settings.User,
		Shell:        "/bin/bash",
		PrimaryGroup: settings.User,
		Groups:       settings.User,
		Sudo:         sudoRule,
		Keys:         []string{strings.TrimSpace(settings.LoginKey)},
	}
}

// loginPart returns the part that lets Slipway log in, given the user's own configuration.
func loginPart(theirs Config, settings Settings) (part, error) {
	// The user data can tell cloud-init to ignore the key that Hetzner gives to root.
	if settings.User == rootUser {
		return newListPart(keysKey, mergeAppend, newString(settings.LoginKey))
	}

	var entry yaml.Node
	if err := entry.Encode(newLoginUser(settings)); err != nil {
		return part{}, err
	}
	if theirs.isIncomplete {
		return newListPart("users", mergeAppend, &entry)
	}

	// Of two entries for one name, cloud-init keeps only the first value of each key. So the list is replaced with one
	// in which a single entry has the values of both.
	completed := completeEntry(theirs.account(settings.User), &entry, settings)
	entries := theirs.userEntries()
	isLogin := func(entry *yaml.Node) bool { return scalarAt(entry, "name") == settings.User }
	first := slices.IndexFunc(entries, isLogin)
	entries = slices.DeleteFunc(entries, isLogin)
	if first < 0 {
		first = len(entries)
	}
	return newListPart("users", defaultMergeType, slices.Insert(entries, first, completed)...)
}

// completeEntry returns the user's entry for the login user, with what it lacks of Slipway's own.
func completeEntry(theirs, own *yaml.Node, settings Settings) *yaml.Node {
	// A group that is created before its user would not get the user's ID.
	choosesGroup := slices.ContainsFunc([]string{"uid", "no_user_group", "create_groups", "primary_group"},
		func(key string) bool { return valueAt(theirs, key) != nil })

	entry := theirs
	for key, value := range fields(own) {
		present := valueAt(theirs, key)
		switch {
		case choosesGroup && (key == "groups" || key == "primary_group"):
			continue
		case isEmpty(present):
			entry = with(entry, key, value)
		case key == keysKey, key == "sudo" && !settings.HasSudoPassword:
			entry = with(entry, key, union(present, value))
		}
	}
	return entry
}

// union leaves a single value as it is, since the schema of older cloud-init has no list for sudo.
func union(theirs, own *yaml.Node) *yaml.Node {
	values := itemsOf(theirs)
	for _, value := range itemsOf(own) {
		isPresent := slices.ContainsFunc(values, func(other *yaml.Node) bool { return other.Value == value.Value })
		if !isPresent {
			values = append(values, value)
		}
	}
	if len(values) == 1 {
		return theirs
	}
	return newList(values...)
}

// ensureLogin is for user data that only the server can read. It may have an entry for the login user, whose keys and
// rules for sudo would hide those of Slipway's entry.
func (c *ownConfig) ensureLogin(settings Settings) {
	key := strings.TrimSpace(settings.LoginKey)
	c.Commands = append(c.Commands, []string{"sh", "-c", loginScript, LoginCommand, settings.User, key})
	if settings.HasSudoPassword {
		return
	}
	// The last rule that matches counts, and cloud-init's file is 90-cloud-init-users.
	c.Files = append(c.Files, file{
		Path:        "/etc/sudoers.d/95-slipway",
		Content:     settings.User + " " + sudoRule + "\n",
		Permissions: "0440",
	})
}

// newListPart returns a cloud-config with one key.
func newListPart(key, mergeType string, items ...*yaml.Node) (part, error) {
	body, err := yaml.Marshal(with(nil, key, newList(items...)))
	return newConfigPart(cloudConfigHeader+"\n"+string(body), mergeType), err
}
