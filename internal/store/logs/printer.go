package logs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// longestLine is how much of a line is held back while its end is awaited.
const longestLine = 64 << 10

// Printer writes logs line by line.
type Printer struct {
	Out, Warnings io.Writer
	// JSON writes an object for each line. Bare leaves out the server and the task.
	JSON, Bare bool
	// Terminal drops control characters, which a host must not be able to send to one.
	Terminal bool
}

type source struct {
	Server  string `json:"server"`
	Task    string `json:"task"`
	Attempt int    `json:"attempt"`
}

// lines writes the whole lines in data, or all of it if it is the last, and returns the rest.
func (p Printer) lines(from source, data []byte, last bool) (rest []byte, err error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if last || len(data)-end > longestLine {
		end = len(data)
	}
	var out bytes.Buffer
	for line := range strings.Lines(string(data[:end])) {
		if err := p.line(&out, from, line); err != nil {
			return nil, err
		}
	}
	_, err = out.WriteTo(p.Out)
	return bytes.Clone(data[end:]), err
}

func (p Printer) line(out *bytes.Buffer, from source, line string) error {
	if p.Bare && !p.JSON && !p.Terminal {
		out.WriteString(line)
		return nil
	}
	if p.JSON {
		return json.NewEncoder(out).Encode(struct {
			source
			Line string `json:"line"`
		}{from, strings.TrimSuffix(line, "\n")})
	}
	if p.Terminal {
		line = text.Printable(line)
	}
	for part := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\n") {
		if !p.Bare {
			fmt.Fprintf(out, "%s %s | ", from.Server, from.Task)
		}
		out.WriteString(part + "\n")
	}
	return nil
}
