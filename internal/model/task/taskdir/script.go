package taskdir

import (
	"bytes"
	"path"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// asScript undoes what Windows editors do to a script. A file whose first line ends the Unix
// way keeps its carriage returns: they are meant, or belong to a payload.
func asScript(content []byte) []byte {
	if decoded, err := text.Decode(content); err == nil {
		content = decoded
	}
	first, _, _ := bytes.Cut(content, []byte("\n"))
	if bytes.HasSuffix(first, []byte("\r")) {
		return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	}
	return content
}

// Command reads the #! line as the kernel does: an interpreter and at most one argument.
// Naming the interpreter lets scripts run from a file system mounted noexec.
func (f File) Command() []string {
	name := f.Name
	first, _, _ := bytes.Cut(f.Content, []byte("\n"))
	line, found := strings.CutPrefix(string(first), "#!")
	line = strings.TrimSpace(line)
	if !found || line == "" {
		return []string{"sh", "./" + name}
	}
	end := strings.IndexAny(line, " \t")
	if end >= 0 {
		return []string{line[:end], strings.TrimSpace(line[end:]), "./" + name}
	}
	return []string{line, "./" + name}
}

// Interpreter returns the name of the program that runs the script, looking past env.
func (f File) Interpreter() string {
	command := f.Command()
	for word := range strings.FieldsSeq(strings.Join(command[:len(command)-1], " ")) {
		name := path.Base(word)
		if name != "env" && name != "busybox" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return name
		}
	}
	return ""
}
