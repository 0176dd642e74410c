package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/term"
)

// IsInteractive reports whether there is a terminal on which to ask a question and read its answer.
func (c *Console) IsInteractive() bool { return IsTerminal(c.Stdin) && IsTerminal(c.Stderr) }

// AssumesYes reports whether Confirm agrees without asking.
func (c *Console) AssumesYes() bool { return c.Yes }

// Confirm asks a question, and returns nil if the answer is yes. Without a terminal, the answer is no.
func (c *Console) Confirm(ctx context.Context, question string) error {
	if c.Yes {
		return nil
	}
	if !c.IsInteractive() {
		return fmt.Errorf("nothing was done: there is no terminal to ask %q on; add --yes to agree", question)
	}
	fmt.Fprintf(c.Stderr, "%s [y/N] ", question)

	// A read cannot be cancelled, so it runs in a goroutine that an interrupt leaves behind.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.Stdin).ReadString('\n') // The end of the input is an answer too.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()

	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
		c.Say("")
	}
	return errors.New("nothing was done")
}

// AskPassphrase reads the passphrase of a file from the terminal, without echoing it.
func (c *Console) AskPassphrase(path string) (string, error) {
	fmt.Fprintf(c.Stderr, "Passphrase for %s: ", path)
	defer c.Say("")

	// Unlike term.ReadPassword, the line editor returns on Ctrl-C, so that the terminal can still be restored.
	fd := int(c.Stdin.Fd())
	previousMode, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	withoutEcho := struct {
		io.Reader
		io.Writer
	}{Reader: c.Stdin, Writer: io.Discard}

	passphrase, readErr := term.NewTerminal(withoutEcho, "").ReadPassword("")
	if readErr != nil {
		readErr = errors.New("no passphrase was given")
	}
	// The terminal must be restored even if reading failed.
	return passphrase, errors.Join(readErr, term.Restore(fd, previousMode))
}
