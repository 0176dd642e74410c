package ssh

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/payload"
)

// workFolder is what an attempt runs from: the task's files, and beside them what runs them.
type workFolder struct {
	*execution
	facts  payload.TemplateData
	params []desired.Param
	files  []taskdir.File
	// commands run the parts, each in its own folder.
	commands  []string
	rollbacks []string
	// rendered lists the files that secrets may have gone into.
	rendered []string
	// inputs is the line of the attempt's inputs file, if it leaves one.
	inputs string
}

func newWorkFolder(e *execution, facts payload.TemplateData, params []desired.Param) *workFolder {
	return &workFolder{execution: e, facts: facts, params: params, files: []taskdir.File{taskdir.Directory("outputs", 0o700), taskdir.Directory("secret-outputs", 0o700)}}
}

func partFolder(number int) string { return "part" + strconv.Itoa(number) }

// add renders one part. A fault in the task is Refused.
func (w *workFolder) add(ctx context.Context, part desired.Part, stored []taskdir.File) error {
	files, err := w.render(ctx, part, stored)
	if err != nil {
		return err
	}
	folder := partFolder(len(w.commands) + 1)
	w.files = append(w.files, taskdir.Directory(folder, 0o755))
	for _, file := range stored {
		if file.IsTemplate() && len(w.masks) > 0 {
			w.rendered = append(w.rendered, folder+"/"+file.HostPath())
		}
	}
	for _, file := range part.SecretFiles {
		w.rendered = append(w.rendered, folder+"/"+file.Name)
	}
	for _, file := range files {
		if file.Name == w.Op.Script() {
			w.commands = append(w.commands, `cd "$1/`+folder+`" && exec $detach `+w.command(file))
		}
		if file.IsRollback() {
			w.rollbacks = append(w.rollbacks, `cd "$1/`+folder+`" && exec `+w.command(file))
		}
		file.Name = folder + "/" + file.Name
		w.files = append(w.files, file)
	}
	return nil
}

func (w *workFolder) command(script taskdir.File) string {
	words := script.Command()
	if w.Debug && payload.IsShell(script) {
		// A dash ends the options, and is not needed before a name that starts with a dot.
		words = slices.DeleteFunc(words, func(word string) bool { return word == "-" || word == "--" })
		words = slices.Insert(words, len(words)-1, "-x")
	}
	for i, word := range words {
		words[i] = text.ShellQuote(word)
	}
	return strings.Join(words, " ")
}

// contents ends with the supervisor, so that an archive that was cut off cannot start anything.
func (w *workFolder) contents() []taskdir.File {
	private := func(name string, content []byte) {
		w.files = append(w.files, taskdir.File{Name: name, Mode: 0o600, Content: content})
	}
	if len(w.masks) > 0 {
		private("masks", []byte(strings.Join(w.masks, "\n")+"\n"))
	}
	private("env", w.environment())
	private("settings", w.settings())
	private("supervise.sh", source("supervise.sh"))
	return w.files
}

// pack has tar make the folders for begin.sh, which spares the host a process.
func pack(attemptID, script string, files []taskdir.File) ([]byte, error) {
	if len(files) == 0 {
		return nil, nil
	}
	if script != "begin.sh" {
		return taskdir.Archive(files)
	}
	work := "attempts/" + attemptID + "/work.first"
	placed := []taskdir.File{taskdir.Directory(path.Dir(work), 0o700), taskdir.Directory(work, 0o700)}
	for _, file := range files {
		file.Name = work + "/" + file.Name
		placed = append(placed, file)
	}
	return taskdir.Archive(placed)
}

// environment is sourced with the work folder as $1, and ends by becoming the script. Values
// travel in this file because a command line can be read by every user of the host.
func (w *workFolder) environment() []byte {
	var env bytes.Buffer
	export := func(name, value string) { fmt.Fprintf(&env, "export %s=%s\n", name, text.ShellQuote(value)) }
	export("SLIPWAY_CLUSTER", w.Cluster)
	export("SLIPWAY_SERVER", w.Server)
	export("SLIPWAY_TASK", w.Task)
	export("SLIPWAY_OP", string(w.Op))
	export("SLIPWAY_PROFILE", w.task.Profile)
	export("SLIPWAY_ROLE", w.facts.Server.Role)
	export("SLIPWAY_PUBLIC_IP", w.PublicIP)
	export("SLIPWAY_PRIVATE_IP", w.PrivateIP)
	for _, param := range w.params {
		export("PARAM_"+strings.ToUpper(param.Name), param.Value)
	}
	env.WriteString(`export SLIPWAY_OUTPUTS="$1/outputs" SLIPWAY_SECRET_OUTPUTS="$1/secret-outputs" SLIPWAY_NO_REBOOT="$1/no-reboot"` + "\n")
	env.WriteString(`export SLIPWAY_NODE_CONFIG="$1/node-config.json"` + "\n" + w.guardPhases())
	for i, command := range w.commands {
		if i < len(w.commands)-1 {
			command = "(" + command + ") || exit"
		}
		env.WriteString(command + "\n")
	}
	return env.Bytes()
}

// settings is sourced by whoever concludes the attempt.
func (w *workFolder) settings() []byte {
	var out bytes.Buffer
	out.WriteString(w.markerSettings())
	fmt.Fprintf(&out, "last_part=%s\n", partFolder(len(w.commands)))
	fmt.Fprintf(&out, "timeout=%.0f reboot_wait=%d keep=\n", math.Ceil(time.Duration(w.task.Timeout).Seconds()), w.rebootWait())
	out.WriteString(w.guardSettings())
	fmt.Fprintf(&out, "inputs=%s\n", text.ShellQuote(w.inputs))
	if len(w.commands) == 1 {
		out.WriteString("alone=yes\n")
	}
	if w.Keep {
		out.WriteString("keep=yes\n")
	}
	out.WriteString("fetch() {\n:\n")
	for i, file := range w.fetched() {
		fmt.Fprintf(&out, "grab %d %s\n", i, text.ShellQuote(file))
	}
	out.WriteString("}\nremove_rendered_secrets() {\n:\n")
	for _, file := range w.rendered {
		fmt.Fprintf(&out, "rm -f \"$work\"/%s\n", text.ShellQuote(file))
	}
	return append(out.Bytes(), "}\n"...)
}

// rebootWait is in tenths of a second. Where no script runs, none asks for a reboot.
func (w *workFolder) rebootWait() int64 {
	if len(w.commands) == 0 {
		return 0
	}
	return (time.Duration(w.task.RebootTimeout).Milliseconds() + 99) / 100
}

func (e *execution) fetched() []string {
	if e.Op.Uninstalls() {
		return nil
	}
	return e.task.Fetch
}
