package starter

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/slipway/slipway/internal/cli/render"
)

// console is where results, progress and questions go.
type console struct {
	in, out, progress *os.File
	json, yes         bool
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// say prints a line of progress.
func (c console) say(format string, args ...any) { fmt.Fprintf(c.progress, format+"\n", args...) }

// hint names the usual next step.
func (c console) hint(next string) {
	if !c.json {
		c.say("Next: %s", next)
	}
}

// result is something to print for people, that is also fit to be JSON.
type result interface{ Write(out io.Writer) }

func (c console) print(r result) error {
	if c.json {
		return printJSON(c.out, r)
	}
	return c.printText(r.Write)
}

func (c console) printText(write func(io.Writer)) error {
	var text bytes.Buffer
	write(&text)
	_, err := text.WriteTo(c.out)
	return err
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (c console) interactive() bool { return isTerminal(c.in) && isTerminal(c.progress) }

// confirm returns nil if the answer is yes.
func (c console) confirm(ctx context.Context, question string) error {
	if c.yes {
		return nil
	}
	if !c.interactive() {
		return fmt.Errorf("nothing was done: there is no terminal to ask %q on; add --yes to agree", question)
	}
	fmt.Fprintf(c.progress, "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-ctx.Done():
		c.say("")
	}
	return errors.New("nothing was done")
}

func (c console) askPassphrase(path string) (string, error) {
	fmt.Fprintf(c.progress, "Passphrase for %s: ", path)
	defer c.say("")
	// A line editor, unlike a plain read without echo, ends on Ctrl-C and still gives the terminal back.
	before, err := term.MakeRaw(int(c.in.Fd()))
	if err != nil {
		return "", err
	}
	passphrase, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{c.in, io.Discard}, "").ReadPassword("")
	if err != nil {
		err = errors.New("no passphrase was given")
	}
	return passphrase, errors.Join(err, term.Restore(int(c.in.Fd()), before))
}

func (c console) display() render.Progress {
	if !isTerminal(c.progress) || os.Getenv("TERM") == "dumb" {
		return render.NewPlainProgress(c.progress)
	}
	return render.NewLiveProgress(render.Terminal{Out: c.progress, Colour: os.Getenv("NO_COLOR") == "", Size: func() (int, int) {
		width, height, err := term.GetSize(int(c.progress.Fd()))
		if err == nil && width > 0 {
			return width, height
		}
		return 80, 24
	}})
}

// whoAsks names the operator for the ledger. It is a record, not a proof.
func whoAsks() string {
	name := "uid " + strconv.Itoa(os.Getuid())
	current, err := user.Current()
	if err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return cmp.Or(os.Getenv("SLIPWAY_ACTOR"), name+"@"+host)
}
