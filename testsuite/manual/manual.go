// Package manual follows a page of the manual as a reader would, and checks that it tells the truth.
//
// Two kinds of fenced block are steps, and all others are ignored:
//
//   - A block with file=PATH after its language is written to that file.
//   - In a console block, each line that starts with "$ " is a command, and the lines below it are its output.
//     Every command must succeed, unless the block has exit=N, which is the status of its last command.
//
// A page may leave out lines of the output, or parts of a line, and shows that with "...". The lines that it has may
// come in any order, since servers work at the same time. Addresses, IDs, times and durations may differ.
package manual

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Terminal is the reader's machine.
type Terminal struct {
	// Run runs a shell script in the reader's first folder. It returns all that the script printed, and its exit status.
	Run func(script string) (output string, status int)
	// EditFile, if set, may change the content of a file before it is written.
	EditFile func(path, content string) string
}

// step is either a file to write or a command to run.
type step struct {
	path    string
	content string

	command string
	output  []string
	status  int
}

// Follow carries out the steps of a page in order.
func Follow(t *testing.T, page string, terminal Terminal) {
	t.Helper()
	markdown, err := os.ReadFile(page)
	require.NoError(t, err)
	steps := parse(string(markdown))
	require.NotEmpty(t, steps, "%s has no steps", page)

	// Each step gets a new shell, so the commands that change the shell itself are repeated before it.
	prelude := ""
	for _, s := range steps {
		script := s.command
		if s.path != "" {
			script = writeScript(s, terminal)
		}

		output, status := terminal.Run(prelude + script)
		require.Equal(t, s.status, status, "%s: the exit status of %s, which printed:\n%s", page, script, output)
		assert.Empty(t, missingLines(s.output, output), "%s shows lines that %s did not print:\n%s", page, script, output)

		if strings.HasPrefix(s.command, "cd ") || strings.HasPrefix(s.command, "export ") {
			prelude += s.command + "\n"
		}
	}
}

func writeScript(s step, terminal Terminal) string {
	content := s.content
	if terminal.EditFile != nil {
		content = terminal.EditFile(s.path, content)
	}
	return `mkdir -p "$(dirname ` + s.path + `)" && cat >` + s.path + " <<'END_OF_FILE'\n" + content + "END_OF_FILE\n"
}

func parse(markdown string) []step {
	fencedBlock := regexp.MustCompile("(?ms)^```(\\w*)(?: file=(\\S+)| exit=(\\d+))?\n(.*?)^```$")

	var steps []step
	for _, block := range fencedBlock.FindAllStringSubmatch(markdown, -1) {
		language, path, exit, body := block[1], block[2], block[3], block[4]
		switch {
		case path != "":
			steps = append(steps, step{path: path, content: body})
		case language == "console":
			commands := parseConsole(body)
			commands[len(commands)-1].status, _ = strconv.Atoi(exit) // With no exit=N, this gives 0.
			steps = append(steps, commands...)
		}
	}
	return steps
}

func parseConsole(body string) []step {
	var commands []step
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch {
		case isCommand:
			commands = append(commands, step{command: command})
		case line != "" && line != "...":
			last := &commands[len(commands)-1]
			last.output = append(last.output, line)
		}
	}
	return commands
}

// missingLines returns the documented lines that the real output does not have.
func missingLines(documented []string, output string) []string {
	var printed []string
	for line := range strings.Lines(output) {
		printed = append(printed, normalize(line))
	}

	var missing []string
	for _, line := range documented {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(normalize(line)), `\.\.\.`, ".*")
		index := slices.IndexFunc(printed, regexp.MustCompile("^"+pattern+"$").MatchString)
		if index < 0 {
			missing = append(missing, line)
			continue
		}
		printed = slices.Delete(printed, index, index+1)
	}
	return missing
}

// normalize removes from a line what differs from one run to the next.
func normalize(line string) string {
	varying := regexp.MustCompile(strings.Join([]string{
		`\b\d+\.\d+\.\d+\.\d+\b`,                      // an address
		`\b\d{4}-\d\d-\d\d\b|\b\d\d:\d\d(?::\d\d)?\b`, // a date or a time
		`\b(?:\d+m)?\d+(?:\.\d+)?(?:ms|s|m)\b`,        // a duration
		`\b(?:ID|server) \d+\b`,                       // an ID at Hetzner
		`\b[0-9a-f]{8,}\b|SHA256:\S+`,                 // a UID, a digest or a fingerprint
		`\b\w+@[\w.-]+`,                               // USER@HOST
		`\b(?:leader|member)\b`,                       // which member of etcd leads
	}, "|"))
	return strings.Join(strings.Fields(varying.ReplaceAllString(line, "*")), " ")
}
