package tasksource

import "github.com/slipway/slipway/internal/model/task/taskdir"

// Index finds task folders by NAME or CATEGORY/NAME.
//
// A folder that has only subfolders is ambiguous: it may be a category of tasks, or a task that has profiles but no
// default profile. The index holds it under both readings, and takes it for a task only if no other folder has its
// name.
type Index struct {
	// certain and possible hold folders by normalized name.
	certain  map[string][]Dir
	possible map[string][]Dir
	// Names lists the name of every folder in the index, for suggestions.
	Names []string
}

// NewIndex indexes the first two levels below each root.
func NewIndex(roots ...Dir) Index {
	index := Index{certain: map[string][]Dir{}, possible: map[string][]Dir{}}
	for _, root := range roots {
		for _, top := range root.Subfolders() {
			index.add(top, top.Name())
			if isCertainlyTask(top) {
				continue
			}
			for _, sub := range top.Subfolders() {
				index.add(sub, sub.Name(), top.Name()+"/"+sub.Name())
			}
		}
	}
	return index
}

func (x *Index) add(dir Dir, names ...string) {
	folders := x.possible
	if isCertainlyTask(dir) {
		folders = x.certain
	}
	for _, name := range names {
		key := taskdir.NormalizeName(name)
		folders[key] = append(folders[key], dir)
	}
	x.Names = append(x.Names, dir.Name())
}

// Find returns the task folders of this name. More than one result is ambiguous.
func (x Index) Find(name string) []Dir {
	key := taskdir.NormalizeName(name)
	if len(x.certain[key]) > 0 {
		return x.certain[key]
	}
	return x.possible[key]
}

func isCertainlyTask(dir Dir) bool {
	return dir.HasScripts() || dir.Has(DefaultsFile) || len(dir.Profile(taskdir.DefaultProfile)) > 0
}
