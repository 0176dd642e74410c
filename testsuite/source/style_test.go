package source

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These are two rules of the project's style that no linter has.

func TestProductCodeHasOneThoughtALine(t *testing.T) {
	for file, syntax := range Parse(t) {
		for _, violation := range styleViolations(syntax) {
			t.Errorf("%s: %s", file, violation)
		}
	}
}

func TestStyleViolations(t *testing.T) {
	for body, allowed := range map[string]bool{
		"if err := save(); err != nil {}":         true,
		"if _, err := save(); err != nil {}":      true,
		"if value, found := m[key]; found {}":     true,
		"name := cmp.Or(given, fallback())":       true,
		"if drained = true; !permanent {}":        false,
		"if start(); failed {}":                   false,
		"if n, err := save(); err != nil {}":      false,
		"if err := save(); err == nil || ok {}":   false,
		"switch kind := kindOf(err); {}":          false,
		"return cmp.Or(create(), migrate())":      false,
		"err := cmp.Or(create(), migrate())":      false,
		"report(cmp.Or(createErr, migrate()))":    false,
		"if err := cmp.Or(a, b()); err != nil {}": false,
	} {
		syntax, err := parser.ParseFile(token.NewFileSet(), "", "package p\nfunc f() error {\n"+body+"\n}", 0)
		require.NoError(t, err, body)
		assert.Equal(t, allowed, len(styleViolations(syntax)) == 0, body)
	}
}

func styleViolations(file *ast.File) []string {
	const orAdvice = "cmp.Or makes every call, also after one has failed; check each error by itself"
	var violations []string
	ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
		switch node := node.(type) {
		case *ast.IfStmt:
			if node.Init != nil && !isErrorCheck(node) && !isLookup(node) {
				violations = append(violations, "move the statement out of the header of: if "+types.ExprString(node.Cond))
			}
		case *ast.SwitchStmt:
			if node.Init != nil {
				violations = append(violations, "move the statement out of the header of a switch")
			}
		case *ast.CallExpr:
			if types.ExprString(node.Fun) == "cmp.Or" && yieldsError(node, parents) {
				violations = append(violations, types.ExprString(node)+": "+orAdvice)
			}
		}
		return true
	})
	return violations
}

// isErrorCheck matches "if err := f(); err != nil", with any other results discarded.
func isErrorCheck(statement *ast.IfStmt) bool {
	assignment, isAssignment := statement.Init.(*ast.AssignStmt)
	if !isAssignment || assignment.Tok != token.DEFINE || types.ExprString(statement.Cond) != "err != nil" {
		return false
	}
	for _, target := range assignment.Lhs {
		name := types.ExprString(target)
		if name != "_" && name != "err" {
			return false
		}
	}
	return true
}

// isLookup matches the two-valued form of a map lookup or a type assertion.
func isLookup(statement *ast.IfStmt) bool {
	assignment, isAssignment := statement.Init.(*ast.AssignStmt)
	if !isAssignment || assignment.Tok != token.DEFINE || len(assignment.Lhs) != 2 || len(assignment.Rhs) != 1 {
		return false
	}
	switch assignment.Rhs[0].(type) {
	case *ast.IndexExpr, *ast.TypeAssertExpr:
		return true
	}
	return false
}

// yieldsError goes by syntax: a call's arguments are named as errors, or its result is used as one.
func yieldsError(call *ast.CallExpr, parents []ast.Node) bool {
	for _, argument := range call.Args {
		if isErrorName(argument) {
			return true
		}
	}
	switch parent := parents[len(parents)-1].(type) {
	case *ast.AssignStmt:
		return len(parent.Lhs) == 1 && isErrorName(parent.Lhs[0])
	case *ast.ReturnStmt:
		return parent.Results[len(parent.Results)-1] == call && returnsError(parents)
	}
	return false
}

func isErrorName(expression ast.Expr) bool {
	name := bareName(expression)
	return name == "err" || strings.HasSuffix(name, "Err")
}

// returnsError reports whether the last result of the innermost function is an error.
func returnsError(parents []ast.Node) bool {
	var function *ast.FuncType
	for _, parent := range parents {
		switch parent := parent.(type) {
		case *ast.FuncDecl:
			function = parent.Type
		case *ast.FuncLit:
			function = parent.Type
		}
	}
	results := function.Results.List
	return bareName(results[len(results)-1].Type) == "error"
}
