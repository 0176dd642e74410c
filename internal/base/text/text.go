// Package text prepares text to be read from a file, stored, shown to a person or passed to a shell.
//
// Decode turns a file's bytes into UTF-8. Printable, Line and Tail make untrusted output safe to show and small enough
// to store. Count, List and Suggest build parts of messages.
package text

import (
	"strconv"
	"strings"
)

// Count returns a number with its noun, such as "1 task" or "2 tasks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// List joins the first ten names with commas, and counts the rest.
func List(names []string) string {
	const maxShown = 10
	if len(names) <= maxShown {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:maxShown], ", ") + " and " + strconv.Itoa(len(names)-maxShown) + " more"
}

// ShellQuote returns a POSIX shell word that expands to exactly s.
func ShellQuote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
