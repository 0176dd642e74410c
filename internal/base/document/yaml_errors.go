package document

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// reportSyntaxError turns an error of the YAML parser into a problem with a position and advice.
func reportSyntaxError(name string, content []byte, err error, problems *Problems) {
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		problems.Add(Position{File: name}, "invalid YAML: %v", err)
		return
	}

	at := Position{File: name, Line: loadErr.Mark.Line, Column: loadErr.Mark.Column}
	if at.Line == 0 {
		at = positionOf(name, content, min(loadErr.Mark.Index, len(content)))
	}
	if strings.Contains(loadErr.Message, "max depth") {
		reportTooDeep(at, problems)
		return
	}

	message := loadErr.Message
	contextLine := loadErr.ContextMark.Line
	if contextLine > 0 && contextLine != at.Line {
		message += fmt.Sprintf(", %s that starts on line %d", loadErr.ContextMsg, contextLine)
	}
	problems.Add(at, "invalid YAML: %s; %s", message, syntaxAdvice(content, at.Line))
}

// syntaxAdvice looks for a common mistake on the line of an error and on the two before it, because the parser often
// notices a mistake late.
func syntaxAdvice(content []byte, errorLine int) string {
	lines := strings.Split(string(content), "\n")
	for number := min(errorLine, len(lines)); number > max(0, errorLine-3); number-- {
		line := strings.TrimLeft(lines[number-1], " ")
		switch {
		case strings.HasPrefix(line, "\t"):
			return "indent with spaces, not tabs"
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("replace the no-break spaces on line %d with ordinary ones", number)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("remove the Markdown fence on line %d", number)
		case strings.HasPrefix(line, "//"), strings.HasPrefix(line, "/*"):
			return fmt.Sprintf("start the comment on line %d with #", number)
		}
	}
	return "check indentation, quotes and brackets, and quote text that holds : or starts with a symbol"
}

func reportTooDeep(at Position, problems *Problems) {
	problems.Add(at, "nested deeper than the limit of %d levels", MaxDepth)
}
