package sshconfig

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// tokens holds the value of each token, such as %h, by its letter. ssh -G leaves them in most options.
type tokens map[string]string

func newTokens(opts options, destination Destination, remoteUser string) tokens {
	home, _ := os.UserHomeDir() // Without a home folder, the files in it are simply not found.
	localHost, _ := os.Hostname()
	shortLocalHost, _, _ := strings.Cut(localHost, ".")
	jumps := strings.Split(opts.first("proxyjump"), ",")
	return tokens{
		"%": "%",
		"C": opts.first("controlpath"),
		"d": home,
		"h": opts.first("hostname"),
		"i": strconv.Itoa(os.Getuid()),
		"j": parseDestination(jumps[len(jumps)-1]).Host,
		"k": cmp.Or(opts.first("hostkeyalias"), destination.Host),
		"L": shortLocalHost,
		"l": localHost,
		"n": destination.Host,
		"p": opts.first("port"),
		"r": remoteUser,
		"u": localAccount().Username,
	}
}

// localAccount returns the user who runs Slipway. It is empty if the system does not know that user.
func localAccount() user.User {
	account, err := user.Current()
	if err != nil {
		return user.User{}
	}
	return *account
}

// expandPath resolves ~, the tokens and each ${VARIABLE}. Like ssh, it fails if one of them has no value.
func (t tokens) expandPath(path string) (string, error) {
	home, rest, err := t.splitHome(path)
	if err != nil {
		return "", err
	}

	expanded := regexp.MustCompile(`%.?|\$\{[^}]*\}`).ReplaceAllStringFunc(rest, func(match string) string {
		value, isKnown := t[match[1:]]
		if match[0] == '$' {
			value, isKnown = os.LookupEnv(match[2 : len(match)-1])
		}
		if !isKnown {
			err = fmt.Errorf("%s has no value in %s", match, path)
		}
		return value
	})
	if err != nil {
		return "", err
	}
	// The file may be read by a worker, which has another working directory.
	return filepath.Abs(home + expanded)
}

// splitHome resolves a leading ~ or ~USER.
func (t tokens) splitHome(path string) (home, rest string, err error) {
	afterTilde, hasTilde := strings.CutPrefix(path, "~")
	if !hasTilde {
		return "", path, nil
	}
	name, rest, _ := strings.Cut(afterTilde, "/")
	if name == "" {
		return t["d"] + "/", rest, nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", "", fmt.Errorf("%w, in %s", err, path)
	}
	return account.HomeDir + "/", rest, nil
}

// expandCommand resolves the tokens of a ProxyCommand or a ProxyJump.
//
// It refuses a value that a shell or a program could take for more than text. Quoting would not do, since the token
// may stand inside quotes, or in an argument that goes to a further shell.
func (t tokens) expandCommand(command string) (string, error) {
	plainText := regexp.MustCompile(`^[\pL\pN_.:@%+,/][\pL\pN_.:@%+,/=-]*$`)

	var err error
	expanded := regexp.MustCompile(`%.?`).ReplaceAllStringFunc(command, func(match string) string {
		value := t[match[1:]]
		if len(match) == 1 || !strings.Contains("%hknpr", match[1:]) {
			err = fmt.Errorf("the token %s is unknown; write %%%% for a percent sign", match)
		} else if !plainText.MatchString(value) {
			err = fmt.Errorf("%s would be %q, which a shell may not take as text; write the value there, in quotes",
				match, value)
		}
		return value
	})
	return expanded, err
}

// expandIfPossible is for a path that ssh may have expanded already, so that a % in it is no token.
func (t tokens) expandIfPossible(path string) string {
	expanded, err := t.expandPath(path)
	if err != nil || path == "" {
		return path
	}
	return expanded
}

// splitList returns the files of an option that takes several. The result is nil if the option is unset, and empty if
// it is "none".
//
// ssh prints the files with spaces between them, and without quotes around one that has spaces itself. So this takes
// the longest run of words that names an existing file, or else a single word.
func (t tokens) splitList(values []string) []string {
	if len(values) == 0 {
		return nil
	}
	paths := []string{}
	if values[0] == "none" {
		return paths
	}

	words := strings.Split(values[0], " ")
	for len(words) > 0 {
		count := len(words)
		for count > 1 && !exists(t.expandIfPossible(strings.Join(words[:count], " "))) {
			count--
		}
		paths = append(paths, t.expandIfPossible(strings.Join(words[:count], " ")))
		words = words[count:]
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
