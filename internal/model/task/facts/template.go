package facts

import (
	"maps"
	"slices"
	"text/template/parse"
)

// A path such as ".Server.Labels" names a value by the way to it from a template's data.
const (
	root = ""
	// derived stands for any other value. Whatever it was made from has been counted as read.
	derived = "?"
)

// templatePaths returns the paths of the values that a template prints, tests or hands to a function.
// It does not run the template, whose result may be random, and it takes every branch.
func templatePaths(source string) []string {
	tree := parse.New("")
	tree.Mode = parse.SkipFuncCheck
	w := &walker{defined: map[string]*parse.Tree{}, called: map[[2]string]bool{}}
	if _, err := tree.Parse(source, "", "", w.defined); err != nil {
		// It cannot be rendered either, and that error is the one to report.
		return nil
	}
	w.call("", root)
	return w.read
}

type walker struct {
	defined map[string]*parse.Tree
	// called has each template's name with the path that it was given, so that recursion ends.
	called map[[2]string]bool
	read   []string
}

// scope has the paths of the variables, and of the dot under ".".
type scope map[string]string

func (w *walker) use(path string) {
	if path != derived {
		w.read = append(w.read, path)
	}
}

func (w *walker) call(template, dot string) {
	tree, key := w.defined[template], [2]string{template, dot}
	if tree == nil || w.called[key] {
		return
	}
	w.called[key] = true
	w.list(tree.Root, scope{".": dot, "$": dot})
}

func (w *walker) list(list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			path := w.pipe(node.Pipe, s)
			if len(node.Pipe.Decl) == 0 {
				w.use(path)
			}
		case *parse.IfNode:
			w.branch(&node.BranchNode, s)
		case *parse.WithNode:
			w.branch(&node.BranchNode, s)
		case *parse.RangeNode:
			w.branch(&node.BranchNode, s)
		case *parse.TemplateNode:
			w.call(node.Name, w.pipe(node.Pipe, s))
		}
	}
}

func (w *walker) branch(node *parse.BranchNode, outer scope) {
	s := maps.Clone(outer)
	path := w.pipe(node.Pipe, s)
	// A struct is always true, so testing one reads nothing.
	if path != root && path != server {
		w.use(path)
	}
	w.list(node.ElseList, maps.Clone(s))
	if node.NodeType == parse.NodeWith {
		s["."] = path
	}
	if node.NodeType == parse.NodeRange {
		s["."] = derived
	}
	w.list(node.List, s)
}

// pipe returns the path of a pipeline's value, and binds the variables that it declares.
func (w *walker) pipe(pipe *parse.PipeNode, s scope) string {
	path := derived
	if pipe == nil {
		return path
	}
	for _, command := range pipe.Cmds {
		w.use(path)
		path = w.command(command, s)
	}
	for _, variable := range pipe.Decl {
		if pipe.IsAssign {
			// The variable may hold either value from here on, and also in earlier rounds of a loop.
			w.use(path)
		} else {
			s[variable.Ident[0]] = path
		}
	}
	return path
}

func (w *walker) command(command *parse.CommandNode, s scope) string {
	args := command.Args
	if len(args) == 1 {
		return w.operand(args[0], s)
	}
	function, isFunction := args[0].(*parse.IdentifierNode)
	if isFunction && len(args) == 3 && slices.Contains([]string{"index", "get", "hasKey"}, function.Ident) {
		key, isLiteral := args[2].(*parse.StringNode)
		if isLiteral {
			return descend(w.operand(args[1], s), key.Text)
		}
	}
	for _, arg := range args {
		w.use(w.operand(arg, s))
	}
	return derived
}

func (w *walker) operand(node parse.Node, s scope) string {
	switch node := node.(type) {
	case *parse.DotNode:
		return s["."]
	case *parse.FieldNode:
		return descend(s["."], node.Ident...)
	case *parse.VariableNode:
		return descend(s[node.Ident[0]], node.Ident[1:]...)
	case *parse.ChainNode:
		return descend(w.operand(node.Node, s), node.Field...)
	case *parse.PipeNode:
		return w.pipe(node, s)
	}
	return derived
}

// descend goes no deeper than facts lie, so that there are only so many paths.
func descend(path string, fields ...string) string {
	for _, field := range fields {
		hasFacts := path == root || path == server || path == labels
		if hasFacts {
			path += "." + field
		}
	}
	return path
}
