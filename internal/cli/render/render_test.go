package render

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// at returns a time in the local zone, so that its clock reads the same wherever the tests run.
func at(second int) time.Time { return time.Date(2030, 1, 2, 3, 4, second, 0, time.Local) }

type result interface{ Write(out io.Writer) }

// assertOutput compares all that a result prints. For legibility, want starts with a newline. It leaves out the name
// of the time zone.
func assertOutput(t *testing.T, want string, r result) {
	t.Helper()
	var out strings.Builder
	r.Write(&out)

	// The width of a column depends on the zone's name, so runs of spaces after a line's indentation count as one.
	normalize := func(s string) string {
		var lines []string
		for line := range strings.Lines(s) {
			indentation := line[:len(line)-len(strings.TrimLeft(line, " "))]
			if len(indentation) > len("      ") {
				indentation = "\t"
			}
			lines = append(lines, indentation+strings.Join(strings.Fields(line), " "))
		}
		return strings.Join(lines, "\n")
	}
	got := strings.ReplaceAll(out.String(), " "+at(0).Format("MST"), "")
	assert.Equal(t, normalize(want), normalize("\n"+got))
}

func TestTableIsAlignedAndHasNoTrailingSpaces(t *testing.T) {
	var out strings.Builder

	WriteTable(&out, [][]string{{"NAME", "STATE", "DETAIL"}, {"database", "up", ""}})

	assert.Equal(t, "NAME      STATE  DETAIL\ndatabase  up\n", out.String())
}

func TestMessagesFromHostsCannotControlTheTerminal(t *testing.T) {
	var out strings.Builder

	writeEach(&out, "Error: ", []string{"\x1b[2Jfirst\nsecond"})

	assert.NotContains(t, out.String(), "\x1b")
	assert.Equal(t, 1, strings.Count(out.String(), "\n"))
}
