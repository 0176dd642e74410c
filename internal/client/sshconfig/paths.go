package sshconfig

import (
	"cmp"
	"os"
	"strings"
)

// pathExpander resolves ~ and tokens such as %h, which ssh -G leaves in some paths.
type pathExpander struct{ tokens *strings.Replacer }

func newPathExpander(opts options, alias string) pathExpander {
	home, _ := os.UserHomeDir() // Without a home folder, the files in it are simply not found.
	return pathExpander{tokens: strings.NewReplacer(
		"%%", "%",
		"%d", home,
		"%h", opts.first("hostname"),
		"%n", alias,
		"%r", cmp.Or(opts.first("user"), "root"),
		"%p", opts.first("port"),
	)}
}

func (e pathExpander) expand(path string) string {
	rest, isInHome := strings.CutPrefix(path, "~/")
	if isInHome {
		path = "%d/" + rest
	}
	return e.tokens.Replace(path)
}

func (e pathExpander) exists(path string) bool {
	_, err := os.Stat(e.expand(path))
	return err == nil
}

// firstExisting returns the first of the paths that exists, expanded, or "".
func (e pathExpander) firstExisting(paths []string) string {
	for _, path := range paths {
		if path != "none" && e.exists(path) {
			return e.expand(path)
		}
	}
	return ""
}

// splitList returns the files of an option that takes several. The result is nil if the option is unset, and empty if
// it is "none".
//
// ssh prints the files with spaces between them, and without quotes around one that has spaces itself. So this takes
// the longest run of words that names an existing file, or else a single word.
func (e pathExpander) splitList(values []string) []string {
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
		for count > 1 && !e.exists(strings.Join(words[:count], " ")) {
			count--
		}
		paths = append(paths, e.expand(strings.Join(words[:count], " ")))
		words = words[count:]
	}
	return paths
}
