// Package taskdir describes the files of a task's folder, and the tar archive in which they are stored and sent.
//
// It does no I/O. Package tasksource finds and reads the folders, and package payload renders their templates.
package taskdir

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
)

// DefaultProfile is the profile of a task that names none.
const DefaultProfile = "default"

// TemplateSuffix ends the name of a file that is rendered before it is sent.
const TemplateSuffix = ".tmpl"

// NormalizeName returns the form in which the names of tasks and profiles are compared: - and _ count as the same.
func NormalizeName(name string) string { return strings.ReplaceAll(name, "-", "_") }

// File is a file or, if its name ends in a slash, a folder.
type File struct {
	// Name is relative to the task's folder.
	Name    string
	Mode    int64
	Content []byte
}

// Directory returns the entry for a folder.
func Directory(name string, mode int64) File { return File{Name: name + "/", Mode: mode} }

// IsTemplate reports whether the file is rendered before it is sent.
func (f File) IsTemplate() bool {
	return strings.HasSuffix(f.Name, TemplateSuffix) && path.Base(f.Name) != TemplateSuffix
}

// DecodeTemplate returns a template's source as [text.Decode] does. Templates are stored as they were saved and decoded
// only when they are used, because the digests in ledgers cover the stored bytes.
func DecodeTemplate(content []byte) ([]byte, error) {
	source, err := text.Decode(content)
	// Binary data may start with a NUL, and still have actions. In UTF-16 and UTF-32, no two braces are adjacent.
	if err != nil && bytes.Contains(content, []byte("{{")) {
		return content, nil
	}
	return source, err
}

// Source returns the content in which to search for names. That of a template is decoded, if it can be.
func (f File) Source() []byte {
	if !f.IsTemplate() {
		return f.Content
	}
	source, err := DecodeTemplate(f.Content)
	if err != nil {
		return f.Content
	}
	return source
}

// HostPath returns the file's name on the host, where a template has lost its suffix.
func (f File) HostPath() string {
	if f.IsTemplate() {
		return strings.TrimSuffix(f.Name, TemplateSuffix)
	}
	return f.Name
}

// IsScript reports whether the file's name on the host ends in .sh.
func (f File) IsScript() bool { return strings.HasSuffix(f.HostPath(), ".sh") }

// IsProbe reports whether the file is a task's probe.sh, or its template.
func (f File) IsProbe() bool { return f.HostPath() == op.Probe.Script() }

// IsRollback reports whether the file is a task's rollback.sh, or its template.
func (f File) IsRollback() bool { return f.HostPath() == "rollback.sh" }

// Command returns the words of the command that runs the script from its own folder. It reads the #! line as the
// kernel does, as an interpreter and at most one argument. A script without that line runs under sh.
// Naming the interpreter lets scripts run from a file system that is mounted noexec.
func (f File) Command() []string {
	script := "./" + f.Name
	firstLine, _, _ := bytes.Cut(f.Content, []byte("\n"))
	shebang, hasShebang := strings.CutPrefix(string(firstLine), "#!")
	shebang = strings.TrimSpace(shebang)
	if !hasShebang || shebang == "" {
		return []string{"sh", script}
	}

	end := strings.IndexAny(shebang, " \t")
	if end < 0 {
		return []string{shebang, script}
	}
	return []string{shebang[:end], strings.TrimSpace(shebang[end:]), script}
}

// Interpreter returns the name of the program that runs the script. It skips env and busybox, which only start
// another program, together with their options and variables.
func (f File) Interpreter() string {
	command := f.Command()
	withoutScript := strings.Join(command[:len(command)-1], " ")
	for word := range strings.FieldsSeq(withoutScript) {
		name := path.Base(word)
		isLauncher := name == "env" || name == "busybox"
		isOptionOrVariable := strings.HasPrefix(word, "-") || strings.Contains(word, "=")
		if !isLauncher && !isOptionOrVariable {
			return name
		}
	}
	return ""
}

// IsShellScript reports whether the script is for a Bourne-like shell, which can be checked and traced.
func (f File) IsShellScript() bool {
	return slices.Contains([]string{"sh", "dash", "ash", "bash", "ksh", "mksh"}, f.Interpreter())
}
