// Package console is a command's dialogue with its operator. Results go to stdout, as text or as JSON. Progress and
// questions go to stderr, so that stdout stays fit for scripts.
//
// console.go has the output, and prompt.go the questions.
package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"
	"time"

	"golang.org/x/term"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/store/watch"
)

// The size that is assumed for a terminal that does not report one.
const (
	defaultWidth  = 80
	defaultHeight = 24
)

// Console is the standard streams of one command, and the flags that govern them. It implements runs.Operator.
type Console struct {
	Stdin  *os.File
	Stdout *os.File
	Stderr *os.File
	// JSON is --json: results are printed as JSON.
	JSON bool
	// Yes is --yes: questions are answered with yes, without being asked.
	Yes bool
}

// New returns a console on the process's standard streams.
func New() *Console {
	return &Console{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
}

// IsTerminal reports whether a file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// IsResultRedirected reports whether someone who reads stderr may miss the text of a result: it goes to a file or a
// pipe that stderr does not go to, or it is JSON that does not go to a terminal.
func (c *Console) IsResultRedirected() bool {
	if IsTerminal(c.Stdout) {
		return false
	}
	stdout, stdoutErr := c.Stdout.Stat()
	stderr, stderrErr := c.Stderr.Stat()
	isOneStream := stdoutErr == nil && stderrErr == nil && os.SameFile(stdout, stderr)
	return c.JSON || !isOneStream
}

// Result is what a command prints on stdout. Write writes it for people. With --json, the value itself is encoded.
type Result interface{ Write(out io.Writer) }

// Notice is the result of a command that has only a message.
type Notice struct {
	Cluster string `json:"cluster"`
	Run     int    `json:"run,omitempty"`
	Message string `json:"message"`
}

// Write writes the message.
func (n Notice) Write(out io.Writer) { fmt.Fprintln(out, n.Message) }

// Print prints a command's result.
func (c *Console) Print(result Result) error {
	if c.JSON {
		return c.PrintJSON(result)
	}
	return c.PrintText(result.Write)
}

// PrintText prints what write writes, even with --json. It buffers the text, so that write need not check for errors.
func (c *Console) PrintText(write func(io.Writer)) error {
	var text bytes.Buffer
	write(&text)
	_, err := text.WriteTo(c.Stdout)
	return err
}

// PrintJSON prints a value as indented JSON, even without --json.
func (c *Console) PrintJSON(value any) error {
	encoder := json.NewEncoder(c.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Say prints a line of progress.
func (c *Console) Say(format string, args ...any) { fmt.Fprintf(c.Stderr, format+"\n", args...) }

// Hint suggests the usual next step. A script, which asks for JSON, has no use for it.
func (c *Console) Hint(nextStep string) {
	if !c.JSON {
		c.Say("Next: %s", nextStep)
	}
}

// FormatTime formats a time for a message.
func (c *Console) FormatTime(t time.Time) string { return render.Timestamp(t) }

// NewProgress returns a function that displays the successive views of one run: redrawn in place on a terminal, and
// otherwise as one line for each event.
func (c *Console) NewProgress() func(watch.View) {
	progress := render.NewPlainProgress(c.Stderr)
	if IsTerminal(c.Stderr) && os.Getenv("TERM") != "dumb" {
		progress = render.NewLiveProgress(render.Terminal{
			Out:    c.Stderr,
			Colour: os.Getenv("NO_COLOR") == "",
			Size:   c.terminalSize,
		})
	}
	return func(view watch.View) { progress.Show(view, time.Now()) }
}

func (c *Console) terminalSize() (width, height int) {
	width, height, err := term.GetSize(int(c.Stderr.Fd()))
	if err != nil || width <= 0 {
		return defaultWidth, defaultHeight
	}
	return width, height
}

// Actor returns SLIPWAY_ACTOR, or else user@host. It is recorded in the history, and authenticates nobody.
func (c *Console) Actor() string {
	actor := os.Getenv("SLIPWAY_ACTOR")
	if actor != "" {
		return actor
	}

	name := "uid " + strconv.Itoa(os.Getuid())
	current, err := user.Current()
	if err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // The user's name alone is still worth recording.
	return name + "@" + host
}
