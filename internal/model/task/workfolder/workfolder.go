// Package workfolder lays out the folder from which a host runs one attempt at a task:
//
//	outputs/, secret-outputs/   The script writes its outputs here.
//	node-config.json            The node's configuration.
//	part1/, part2/, ...         The rendered files of each part of the task.
//	masks                       The texts to hide in the log, one on each line.
//	env                         Exports the variables, and then runs the parts' scripts.
//	settings                    Timeouts, and what to do to the task's completion marker.
//	supervise.sh                Takes the attempt's lock, runs env, and writes the exit marker.
//
// The scripts in activities/ssh read env and settings. A newer worker may attach to an attempt that an older one has
// started, so the names and the words in those two files are a stored format.
//
// Start reading at [New].
package workfolder

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// Folder is a work folder that is being built.
type Folder struct {
	attempt Attempt
	role    string
	params  []desired.Param
	masks   mask.Masks

	files []taskdir.File
	// commands and rollbacks are shell commands that run the parts' scripts, in the order of the parts.
	commands  []string
	rollbacks []string
	// filesWithSecrets are removed from a work folder that stays on the host.
	filesWithSecrets []string
}

// New returns a folder without parts, for a server with the given role. params must have all of their values, and
// masks must hide the secrets among them.
func New(attempt Attempt, role string, params []desired.Param, masks mask.Masks) *Folder {
	return &Folder{
		attempt: attempt,
		role:    role,
		params:  params,
		masks:   masks,
		files:   []taskdir.File{taskdir.Directory("outputs", 0o700), taskdir.Directory("secret-outputs", 0o700)},
	}
}

// PartDir returns the name of the folder of a task's part. The first part has the number 1.
func PartDir(number int) string { return "part" + strconv.Itoa(number) }

// AddNodeConfig adds the file that $SLIPWAY_NODE_CONFIG points at.
func (f *Folder) AddNodeConfig(content []byte) {
	f.files = append(f.files, taskdir.File{Name: "node-config.json", Mode: 0o644, Content: content})
}

// AddPart adds the next part, which must have a script for the attempt's operation. stored has its files as they were
// packed, and rendered has the same files with each template replaced by its result.
func (f *Folder) AddPart(part desired.Part, stored, rendered []taskdir.File) {
	dir := PartDir(len(f.commands) + 1)
	f.files = append(f.files, taskdir.Directory(dir, 0o755))

	for _, file := range stored {
		if file.IsTemplate() && len(f.masks) > 0 {
			f.filesWithSecrets = append(f.filesWithSecrets, dir+"/"+file.HostPath())
		}
	}
	for _, file := range part.SecretFiles {
		f.filesWithSecrets = append(f.filesWithSecrets, dir+"/"+file.Name)
	}

	for _, file := range slices.Concat(rendered, f.secretFiles(part)) {
		if file.Name == f.attempt.Op.Script() {
			// The supervisor sets $detach to setsid if the script can lead a process group by itself.
			f.commands = append(f.commands, execIn(dir, "$detach "+f.commandFor(file)))
		}
		if file.IsRollback() {
			f.rollbacks = append(f.rollbacks, execIn(dir, f.commandFor(file)))
		}
		file.Name = dir + "/" + file.Name
		f.files = append(f.files, file)
	}
}

// secretFiles restores the files that were left out of a part's archive, from the parameters that hold them.
func (f *Folder) secretFiles(part desired.Part) []taskdir.File {
	var files []taskdir.File
	for _, file := range part.SecretFiles {
		for _, param := range f.params {
			if param.Name == file.Param {
				content := []byte(param.Value + file.LineEnding)
				files = append(files, taskdir.File{Name: file.Name, Mode: file.Mode, Content: content})
			}
		}
	}
	return files
}

func (f *Folder) commandFor(script taskdir.File) string {
	words := script.Command()
	if f.attempt.Debug && script.IsShellScript() {
		// A dash would end the options before -x. It is not needed, because the script's name starts with a dot.
		words = slices.DeleteFunc(words, func(word string) bool { return word == "-" || word == "--" })
		words = slices.Insert(words, len(words)-1, "-x")
	}
	return quoteAll(words)
}

// HasScripts reports whether any part has a script to run. Without one, the attempt succeeds at once.
func (f *Folder) HasScripts() bool { return len(f.commands) > 0 }

// AttemptFiles returns the complete folder. inputsLine is what the host records about the attempt's inputs, and may be
// empty. The supervisor is the last file, so that an archive that was cut off cannot start anything.
func (f *Folder) AttemptFiles(inputsLine, supervisor string) []taskdir.File {
	files := slices.Clone(f.files)
	if len(f.masks) > 0 {
		files = append(files, privateFile("masks", strings.Join(f.masks, "\n")+"\n"))
	}
	return append(files,
		privateFile("env", f.envFile()),
		privateFile("settings", f.settingsFile(inputsLine)),
		privateFile("supervise.sh", supervisor),
	)
}

// ProbeFiles returns the folder for a probe, which has no supervisor and leaves no marker.
func (f *Folder) ProbeFiles() []taskdir.File {
	return append(slices.Clone(f.files), privateFile("env", f.envFile()))
}

func privateFile(name, content string) taskdir.File {
	return taskdir.File{Name: name, Mode: 0o600, Content: []byte(content)}
}

// execIn returns a line of env that replaces the shell with a command in a part's folder.
func execIn(partDir, command string) string { return `cd "$1/` + partDir + `" && exec ` + command }

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = text.ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}
