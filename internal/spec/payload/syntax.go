package payload

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// checkSyntax parses a script as the shell on its #! line would, and returns a *FileError for the file called name.
// It accepts any script that is not for a shell.
func checkSyntax(name string, script taskdir.File) error {
	if !script.IsShellScript() {
		return nil
	}

	err := parseScript(script.Content, dialectOf(script))
	errorAt := func(pos syntax.Pos, message string) error {
		position := document.Position{File: name, Line: int(pos.Line()), Column: int(pos.Col())}
		return &FileError{Position: position, Message: message}
	}
	if errors.Is(err, errTooDeep) {
		return &FileError{Position: startOf(name), Message: err.Error()}
	}
	invalid, ok := errors.AsType[syntax.ParseError](err)
	if ok {
		return errorAt(invalid.Pos, invalid.Text)
	}
	unsupported, ok := errors.AsType[syntax.LangError](err)
	if ok {
		return errorAt(unsupported.Pos, "this shell has no "+unsupported.Feature+"; start the script with #!/bin/bash")
	}
	return err
}

func dialectOf(script taskdir.File) syntax.LangVariant {
	// A helper without a #! line may be sourced by any shell, so it gets the most lenient rules.
	_, err := op.Parse(strings.TrimSuffix(script.Name, ".sh"))
	isHelper := err != nil
	if isHelper && !bytes.HasPrefix(script.Content, []byte("#!")) {
		return syntax.LangBash
	}

	switch script.Interpreter() {
	case "bash":
		return syntax.LangBash
	case "ksh", "mksh":
		return syntax.LangMirBSDKorn
	default:
		return syntax.LangPOSIX
	}
}

// parseScript reads a script as a shell does: in any encoding, and only up to an exit at the top level, after which
// there may be binary data.
func parseScript(script []byte, dialect syntax.LangVariant) error {
	input := depthLimitedReader{input: bytes.NewReader(bytes.ToValidUTF8(script, []byte("?")))}
	for statement, err := range syntax.NewParser(syntax.Variant(dialect)).StmtsSeq(input) {
		if err != nil {
			return err
		}
		call, isCall := statement.Cmd.(*syntax.CallExpr)
		if isCall && len(call.Args) > 0 && call.Args[0].Lit() == "exit" {
			break
		}
	}
	return nil
}

var errTooDeep = errors.New("this script is nested thousands of levels deep; look for brackets that are not closed")

// depthLimitedReader fails once its caller's stack is too deep. The parser has no limit on its recursion, and would
// otherwise overflow the stack.
type depthLimitedReader struct{ input io.Reader }

func (r depthLimitedReader) Read(buffer []byte) (int, error) {
	const maxFrames = 20_000
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return r.input.Read(buffer)
}
