package payload

import (
	"bytes"
	"errors"

	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/taskdir"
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
	_, err := syntax.NewParser(syntax.Variant(variant)).Parse(bytes.NewReader(script.Content), "")
	fault := func(at syntax.Pos, message string) error {
		return &Fault{Position: document.Position{File: shown, Line: int(at.Line()), Column: int(at.Col())}, Message: message}
	}
	if parse, ok := errors.AsType[syntax.ParseError](err); ok {
		return fault(parse.Pos, parse.Text)
	}
	if lang, ok := errors.AsType[syntax.LangError](err); ok {
		return fault(lang.Pos, "this shell has no "+lang.Feature+"; start the script with #!/bin/bash")
	}
	return err
}
