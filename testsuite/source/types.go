package source

import (
	"go/ast"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const module = "github.com/slipway/slipway/"

// TypeName identifies a type by its directory in the module and its name.
type TypeName struct{ Dir, Name string }

// NameOf returns the name of a compiled type.
func NameOf(compiled reflect.Type) TypeName {
	name, _, _ := strings.Cut(compiled.Name(), "[")
	return TypeName{Dir: strings.TrimPrefix(compiled.PkgPath(), module), Name: name}
}

// Choices returns the sorted values of each type's string constants, as far as they are declared in its package.
func (p Product) Choices() map[TypeName][]string {
	choices := map[TypeName][]string{}
	for _, c := range p.constants() {
		if c.typeName != "" {
			name := TypeName{Dir: c.dir, Name: c.typeName}
			choices[name] = append(choices[name], c.value)
		}
	}
	for _, values := range choices {
		slices.Sort(values)
	}
	return choices
}

// JSONStructs returns the named struct types that have a field with a json tag.
func (p Product) JSONStructs() []TypeName {
	var names []TypeName
	for file, syntax := range p {
		for node := range ast.Preorder(syntax) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType {
				continue
			}
			fields, isStruct := spec.Type.(*ast.StructType)
			if isStruct && slices.ContainsFunc(fields.Fields.List, hasJSONTag) {
				names = append(names, TypeName{Dir: path.Dir(file), Name: spec.Name.Name})
			}
		}
	}
	return names
}

func hasJSONTag(field *ast.Field) bool {
	if field.Tag == nil {
		return false
	}
	tag, _ := strconv.Unquote(field.Tag.Value) // The parser has accepted it.
	return reflect.StructTag(tag).Get("json") != ""
}
