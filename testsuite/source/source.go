// Package source reads the product's own code, for tests that must know every activity, operation or message.
// It goes by the names of types and constants and not by packages, so that code can move.
package source

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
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
	module := os.DirFS(root(t))
	product := Product{}
	err := fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (path == "testsuite" || path != "." && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		code, err := fs.ReadFile(module, path)
		if err != nil {
			return err
		}
		product[path], err = parser.ParseFile(token.NewFileSet(), path, code, parser.SkipObjectResolution)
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
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		require.NotEqual(t, dir, filepath.Dir(dir), "the test does not run inside the module")
		dir = filepath.Dir(dir)
	}
}

// OfType returns the values of the string constants of a type, such as Activity. It fails the test if there are none.
func (p Product) OfType(t testing.TB, wanted string) []string {
	t.Helper()
	values := p.constants(func(_, typeName string) bool { return typeName == wanted })
	require.NotEmpty(t, values, "no constant has the type %s; has it been renamed?", wanted)
	return values
}

// WithSuffix returns the values of the exported, untyped string constants whose names end in a word, such as Signal.
// It fails the test if there are none.
func (p Product) WithSuffix(t testing.TB, suffix string) []string {
	t.Helper()
	values := p.constants(func(name, typeName string) bool {
		return typeName == "" && ast.IsExported(name) && strings.HasSuffix(name, suffix)
	})
	require.NotEmpty(t, values, "no constant's name ends in %s; have they been renamed?", suffix)
	return values
}

// Inspect calls visit for every node of every file.
func (p Product) Inspect(visit func(path string, node ast.Node)) {
	for path, file := range p {
		for node := range ast.Preorder(file) {
			visit(path, node)
		}
	}
}

func (p Product) constants(wanted func(name, typeName string) bool) []string {
	var values []string
	p.Inspect(func(_ string, node ast.Node) {
		spec, isValue := node.(*ast.ValueSpec)
		if !isValue || len(spec.Values) != len(spec.Names) {
			return
		}
		for i, name := range spec.Names {
			literal, isLiteral := spec.Values[i].(*ast.BasicLit)
			if !isLiteral || !wanted(name.Name, BareName(spec.Type)) {
				continue
			}
			if value, err := strconv.Unquote(literal.Value); err == nil {
				values = append(values, value)
			}
		}
	})
	return values
}

// BareName is the name in an expression, without its package, its receiver and its type arguments.
func BareName(expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	case *ast.IndexExpr:
		return BareName(e.X)
	case *ast.IndexListExpr:
		return BareName(e.X)
	}
	return ""
}
