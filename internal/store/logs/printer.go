package logs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// maxPartialLine is how much of a line is buffered while waiting for its end.
const maxPartialLine = 64 << 10

// Printer writes logs line by line. By default each line starts with its server and task.
type Printer struct {
	Out      io.Writer
	Warnings io.Writer
	// JSON writes each line as a JSON object.
	JSON bool
	// NoPrefix leaves out the server and the task.
	NoPrefix bool
	// IsTerminal drops control characters, so that a host cannot send escape sequences to the operator's terminal.
	IsTerminal bool
}

// source identifies the attempt that a line comes from.
type source struct {
	Server  string `json:"server"`
	Task    string `json:"task"`
	Attempt int    `json:"attempt"`
}

// jsonLine is a line as --json prints it.
type jsonLine struct {
	source
	Line string `json:"line"`
}

// printCompleteLines prints data up to its last newline, and returns the rest. A rest that is too long to buffer is
// printed as well.
func (p Printer) printCompleteLines(from source, data []byte) ([]byte, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if len(data)-end > maxPartialLine {
		end = len(data)
	}
	return bytes.Clone(data[end:]), p.printAll(from, data[:end])
}

// printAll prints all of data, whether or not it ends with a newline, in a single write.
func (p Printer) printAll(from source, data []byte) error {
	var out bytes.Buffer
	for line := range strings.Lines(string(data)) {
		if err := p.formatLine(&out, from, line); err != nil {
			return err
		}
	}
	_, err := out.WriteTo(p.Out)
	return err
}

func (p Printer) formatLine(out *bytes.Buffer, from source, line string) error {
	if p.JSON {
		return json.NewEncoder(out).Encode(jsonLine{source: from, Line: strings.TrimSuffix(line, "\n")})
	}
	// One log that goes to a file or a pipe is copied byte for byte.
	if p.NoPrefix && !p.IsTerminal {
		out.WriteString(line)
		return nil
	}

	if p.IsTerminal {
		line = text.Printable(line)
	}
	// Printable may have turned one line into several, each of which needs the prefix.
	for part := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\n") {
		if !p.NoPrefix {
			fmt.Fprintf(out, "%s %s | ", from.Server, from.Task)
		}
		out.WriteString(part + "\n")
	}
	return nil
}
