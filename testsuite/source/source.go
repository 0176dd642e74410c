// Package source reads the product's own code, for tests that must know every activity, operation or message.
// It finds types and constants by name and not by package, so that code can move without breaking those tests.
package source

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Product is the syntax of every Go file that goes into the binary, by its path in the module.
type Product map[string]*ast.File

// Parse reads the module that the test runs in.
func Parse(t testing.TB) Product {
	t.Helper()
	files := os.DirFS(root(t))
	product := Product{}
	err := fs.WalkDir(files, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (file == "testsuite" || file != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		code, err := fs.ReadFile(files, file)
		if err != nil {
			return err
		}
		product[file], err = parser.ParseFile(token.NewFileSet(), file, code, parser.SkipObjectResolution)
		return err
	})
	require.NoError(t, err)
	return product
}

func root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for {
		_, err := os.Stat(filepath.Join(dir, "go.mod"))
		if err == nil {
			return dir
		}
		require.NotEqual(t, dir, filepath.Dir(dir), "the test does not run inside the module")
		dir = filepath.Dir(dir)
	}
}

// OfType returns the values of the string constants of a type, such as Operation. It fails the test if there are none.
func (p Product) OfType(t testing.TB, typeName string) []string {
	t.Helper()
	var values []string
	for _, c := range p.constants() {
		if c.typeName == typeName {
			values = append(values, c.value)
		}
	}
	require.NotEmpty(t, values, "no constant has the type %s; has it been renamed?", typeName)
	return values
}

// Activities returns the names of all activities, on whichever queue they run.
func (p Product) Activities(t testing.TB) []string {
	t.Helper()
	return slices.Concat(p.OfType(t, "MainActivity"), p.OfType(t, "ChangeActivity"), p.OfType(t, "ScheduleActivity"))
}

// WithSuffix returns the values of the exported, untyped string constants whose names end in a word, such as Signal.
// It fails the test if there are none.
func (p Product) WithSuffix(t testing.TB, suffix string) []string {
	t.Helper()
	var values []string
	for _, c := range p.constants() {
		if c.typeName == "" && ast.IsExported(c.name) && strings.HasSuffix(c.name, suffix) {
			values = append(values, c.value)
		}
	}
	require.NotEmpty(t, values, "no constant's name ends in %s; have they been renamed?", suffix)
	return values
}

// constant is a name that is declared with a string literal.
type constant struct{ dir, name, typeName, value string }

func (p Product) constants() []constant {
	var all []constant
	for file, syntax := range p {
		for node := range ast.Preorder(syntax) {
			spec, isValue := node.(*ast.ValueSpec)
			if !isValue {
				continue
			}
			for i, expression := range spec.Values {
				literal, isLiteral := expression.(*ast.BasicLit)
				if !isLiteral || literal.Kind != token.STRING {
					continue
				}
				value, _ := strconv.Unquote(literal.Value) // The parser has accepted it.
				all = append(all, constant{
					dir:      path.Dir(file),
					name:     spec.Names[i].Name,
					typeName: bareName(spec.Type),
					value:    value,
				})
			}
		}
	}
	return all
}

// bareName is the name in an expression, without its package and its type arguments.
func bareName(expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	case *ast.IndexExpr:
		return bareName(e.X)
	case *ast.IndexListExpr:
		return bareName(e.X)
	}
	return ""
}
