package payload

import (
	"bytes"
	"errors"
	"io"
	"runtime"

	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

func dialect(script taskdir.File) (variant syntax.LangVariant, known bool) {
	switch script.Interpreter() {
	case "sh", "dash", "ash":
		return syntax.LangPOSIX, true
	case "bash":
		return syntax.LangBash, true
	case "ksh", "mksh":
		return syntax.LangMirBSDKorn, true
	}
	return variant, false
}

// IsShell reports whether a script is for a Bourne-like shell, which can be checked and traced.
func IsShell(script taskdir.File) bool {
	_, known := dialect(script)
	return known
}

// CheckSyntax parses a shell script as the shell on its #! line would. shown is its name in the *Fault.
// A helper with no #! line may be sourced by any shell, so it is only held to bash's rules.
func CheckSyntax(shown string, script taskdir.File, helper bool) error {
	variant, known := dialect(script)
	if helper && !bytes.HasPrefix(script.Content, []byte("#!")) {
		variant = syntax.LangBash
	}
	if !known {
		return nil
	}
	err := parseScript(script.Content, variant)
	fault := func(at syntax.Pos, message string) error {
		return &FileError{Position: document.Position{File: shown, Line: int(at.Line()), Column: int(at.Col())}, Message: message}
	}
	if errors.Is(err, errTooDeep) {
		return &FileError{Position: startOf(shown), Message: err.Error()}
	}
	invalid, ok := errors.AsType[syntax.ParseError](err)
	if ok {
		return fault(invalid.Pos, invalid.Text)
	}
	if lang, ok := errors.AsType[syntax.LangError](err); ok {
		return fault(lang.Pos, "this shell has no "+lang.Feature+"; start the script with #!/bin/bash")
	}
	return err
}

// parseScript reads as a shell does: in any encoding, and not past an exit, after which there may be a payload.
func parseScript(script []byte, variant syntax.LangVariant) error {
	input := shallowReader{bytes.NewReader(bytes.ToValidUTF8(script, []byte("?")))}
	for statement, err := range syntax.NewParser(syntax.Variant(variant)).StmtsSeq(input) {
		if err != nil {
			return err
		}
		if call, isCall := statement.Cmd.(*syntax.CallExpr); isCall && len(call.Args) > 0 && call.Args[0].Lit() == "exit" {
			break
		}
	}
	return nil
}

var errTooDeep = errors.New("this script is nested thousands of levels deep; look for brackets that are not closed")

// shallowReader stops the parser, which has no limit on its recursion, before it overflows the stack.
type shallowReader struct{ input io.Reader }

func (r shallowReader) Read(buffer []byte) (int, error) {
	const maxFrames = 20_000
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return r.input.Read(buffer)
}
