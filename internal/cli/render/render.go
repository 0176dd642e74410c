// Package render turns state into the output of commands.
//
// Each result is a type whose JSON is the command's --json output, and whose Write method prints the same for people.
// The JSON is a public format. Start with status.go, plan.go or result.go.
//
// A run in progress is shown by a Progress (progress.go), either line by line or redrawn in place (live.go).
package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/slipway/slipway/internal/base/text"
)

const (
	// maxLineLength limits a message that may quote a host or an API.
	maxLineLength = 1000
	// maxTitleLength limits text that shares its line with other text.
	maxTitleLength = 200
)

// Timestamp formats a time in the local zone.
func Timestamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// WriteTable writes rows in aligned columns, without trailing spaces.
func WriteTable(out io.Writer, rows [][]string) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // Writing to a builder cannot fail.

	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

// writeEach writes each message on one line after a prefix, shortened and without control characters.
func writeEach(out io.Writer, prefix string, messages []string) {
	for _, message := range messages {
		fmt.Fprintln(out, prefix+text.Line(message, maxLineLength))
	}
}

// orDash returns what a table shows for a value that may be empty.
func orDash(value string) string { return cmp.Or(value, "-") }

// numberOrDash returns what a table shows for a number whose zero means none.
func numberOrDash[T int | int64](number T) string {
	if number == 0 {
		return "-"
	}
	return fmt.Sprint(number)
}

func timestampOrDash(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return Timestamp(t)
}

func joinNonEmpty(separator string, parts ...string) string {
	nonEmpty := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.Join(nonEmpty, separator)
}

// labelledCount returns a phrase such as "3 failed", or "" for zero.
func labelledCount(count int, label string) string {
	if count <= 0 {
		return ""
	}
	return fmt.Sprintf("%d %s", count, label)
}
