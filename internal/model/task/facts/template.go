package facts

import (
	"maps"
	"slices"
	"text/template/parse"
)

// A path such as ".Server.Labels" names a value by the fields that lead to it from a template's data.
const (
	rootPath   = ""
	serverPath = ".Server"
	// derivedPath stands for any computed value. Whatever it was computed from has already been counted as read.
	derivedPath = "?"
)

// templatePaths returns the paths of the values that a template prints, tests or passes to a function.
// It walks every branch of the syntax tree. Running the template would not do, because its result may be random.
func templatePaths(source string) []string {
	w := &templateWalker{templates: map[string]*parse.Tree{}, walked: map[templateCall]bool{}}
	tree := parse.New("")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(source, "", "", w.templates); err != nil {
		// The template cannot be rendered either, and that is where the error is reported.
		return nil
	}
	w.walkTemplate(templateCall{name: "", dot: rootPath})
	return w.read
}

// templateWalker collects the paths that a template reads.
type templateWalker struct {
	// templates has the main template under "", and those that it defines.
	templates map[string]*parse.Tree
	// walked ends the walk of a recursive template.
	walked map[templateCall]bool
	read   []string
}

// templateCall is a named template together with the path of the data that it is given.
type templateCall struct{ name, dot string }

// scope maps each variable to the path of its value. The dot is under ".".
type scope map[string]string

func (w *templateWalker) markRead(path string) {
	if path != derivedPath {
		w.read = append(w.read, path)
	}
}

func (w *templateWalker) walkTemplate(call templateCall) {
	tree := w.templates[call.name]
	if tree == nil || w.walked[call] {
		return
	}
	w.walked[call] = true
	w.walkList(tree.Root, scope{".": call.dot, "$": call.dot})
}

func (w *templateWalker) walkList(list *parse.ListNode, variables scope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			path := w.pathOfPipeline(node.Pipe, variables)
			isPrinted := len(node.Pipe.Decl) == 0
			if isPrinted {
				w.markRead(path)
			}
		case *parse.IfNode:
			w.walkBranch(&node.BranchNode, variables)
		case *parse.WithNode:
			w.walkBranch(&node.BranchNode, variables)
		case *parse.RangeNode:
			w.walkBranch(&node.BranchNode, variables)
		case *parse.TemplateNode:
			w.walkTemplate(templateCall{name: node.Name, dot: w.pathOfPipeline(node.Pipe, variables)})
		}
	}
}

// walkBranch walks an if, a with or a range.
func (w *templateWalker) walkBranch(node *parse.BranchNode, outer scope) {
	variables := maps.Clone(outer)
	path := w.pathOfPipeline(node.Pipe, variables)
	// A struct is always true, so testing one reads none of its fields.
	if path != rootPath && path != serverPath {
		w.markRead(path)
	}

	// The else branch keeps the outer dot.
	w.walkList(node.ElseList, maps.Clone(variables))
	if node.NodeType == parse.NodeWith {
		variables["."] = path
	}
	if node.NodeType == parse.NodeRange {
		variables["."] = derivedPath
	}
	w.walkList(node.List, variables)
}

// pathOfPipeline returns the path of a pipeline's value, and binds the variables that the pipeline declares.
func (w *templateWalker) pathOfPipeline(pipeline *parse.PipeNode, variables scope) string {
	if pipeline == nil {
		return derivedPath
	}

	path := derivedPath
	for _, command := range pipeline.Cmds {
		// The value so far is passed to this command.
		w.markRead(path)
		path = w.pathOfCommand(command, variables)
	}
	for _, variable := range pipeline.Decl {
		if pipeline.IsAssign {
			// After an assignment the variable may hold either value, also earlier in the body of a loop. Counting the
			// new value as read in full covers all of those uses.
			w.markRead(path)
		} else {
			variables[variable.Ident[0]] = path
		}
	}
	return path
}

func (w *templateWalker) pathOfCommand(command *parse.CommandNode, variables scope) string {
	if len(command.Args) == 1 {
		return w.pathOfOperand(command.Args[0], variables)
	}
	key, isLookup := literalLookupKey(command)
	if isLookup {
		return descend(w.pathOfOperand(command.Args[1], variables), key)
	}

	for _, arg := range command.Args {
		w.markRead(w.pathOfOperand(arg, variables))
	}
	return derivedPath
}

// literalLookupKey returns the key of a command such as index .Server.Labels "tier", which reads only that key.
func literalLookupKey(command *parse.CommandNode) (key string, isLookup bool) {
	if len(command.Args) != 3 {
		return "", false
	}
	function, isFunction := command.Args[0].(*parse.IdentifierNode)
	literal, isLiteral := command.Args[2].(*parse.StringNode)
	if !isFunction || !isLiteral {
		return "", false
	}
	return literal.Text, slices.Contains([]string{"index", "get", "hasKey"}, function.Ident)
}

func (w *templateWalker) pathOfOperand(node parse.Node, variables scope) string {
	switch node := node.(type) {
	case *parse.DotNode:
		return variables["."]
	case *parse.FieldNode:
		return descend(variables["."], node.Ident...)
	case *parse.VariableNode:
		return descend(variables[node.Ident[0]], node.Ident[1:]...)
	case *parse.ChainNode:
		return descend(w.pathOfOperand(node.Node, variables), node.Field...)
	case *parse.PipeNode:
		return w.pathOfPipeline(node, variables)
	}
	return derivedPath
}

// descend appends fields to a path. It goes no deeper than facts lie, so that a recursive template cannot produce
// ever longer paths.
func descend(path string, fields ...string) string {
	for _, field := range fields {
		hasFactsBelow := path == rootPath || path == serverPath || path == factLabels
		if hasFactsBelow {
			path += "." + field
		}
	}
	return path
}
