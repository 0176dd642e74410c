// Package spec turns the files that users write into a plan, or into a list of everything wrong with them.
package spec

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/plan"
)

// Spec is a checked spec.
type Spec struct {
	Identity
	// Plan lacks what only the operator's machine knows: login keys and known_hosts.
	Plan plan.Plan
	// Logins says where to find those, for each of the plan's servers.
	Logins   []Login
	Archives map[digest.Digest][]byte
	// Merged is the files laid over each other, with paths relative to the first.
	Merged *document.Node
}

// Identity says which state a spec belongs to.
type Identity struct {
	Cluster     string
	Environment string
	// TemporalAddress and TemporalNamespace are set when the spec pins where its state lives.
	TemporalAddress   string
	TemporalNamespace string
}

// Login names the files that a server's SSH settings refer to.
type Login struct{ Key, KnownHosts File }

// File is a path on the operator's machine, and the place that names it. An empty Path means none.
type File struct {
	Path string
	At   document.Position
}

// Load reads a spec and its overlays. Its error is a *document.Problems.
func Load(paths ...string) (*Spec, error) {
	l := newLoader(paths)
	if !l.read(paths) {
		return nil, l.problems
	}
	l.spec.Identity = l.identity()
	l.spec.Plan = plan.Plan{Format: plan.Format, Cluster: l.spec.Cluster, Environment: l.spec.Environment}
	library := l.newLibrary()
	members := l.members()
	l.checkSections(library)
	for _, member := range members {
		l.addHost(member)
	}
	l.checkRenames(members)
	l.addTasks(members, library)
	if err := l.problems.Err(); err != nil {
		return nil, err
	}
	l.spec.Merged = l.root.Rewrite(l.rebased)
	return l.spec, nil
}

// Identify reads only the spec's identity, so that a cluster can be watched or stopped while its spec is broken.
func Identify(paths ...string) (Identity, error) {
	l := newLoader(paths)
	if !l.read(paths) {
		return Identity{}, l.problems
	}
	identity := l.identity()
	for _, field := range l.root.Fields {
		if field.Key == "temporal" {
			var own document.Problems
			if document.Decode(field.Value, field.Key, new(temporalSection), &own); own.Err() != nil {
				return Identity{}, &own
			}
		}
	}
	if !l.file.Name.Valid {
		return Identity{}, l.problems
	}
	return identity, nil
}

type loader struct {
	problems *document.Problems
	dir      string
	root     *document.Node
	file     file
	rebased  map[*document.Node]string
	spec     *Spec
}

func newLoader(paths []string) *loader {
	return &loader{
		problems: &document.Problems{},
		dir:      filepath.Dir(paths[0]),
		rebased:  map[*document.Node]string{},
		spec:     &Spec{Archives: map[digest.Digest][]byte{}},
	}
}

func (l *loader) read(paths []string) bool {
	readable := true
	for _, path := range paths {
		switch node := document.ReadFile(path, l.problems); {
		case node == nil || !document.Expect(document.Mapping, node, "the spec", l.problems):
			readable = false
		case l.root == nil:
			l.root = node
		default:
			l.root = document.Merge(l.root, node)
		}
	}
	return readable && document.Decode(l.root, "the spec", &l.file, l.problems)
}

func (l *loader) identity() Identity {
	if !l.file.Name.Given() {
		l.problems.Add(l.root.At, `the spec has no name; add a line such as "name: shop"`)
	}
	if version := l.file.Version.Or(1); version != 1 {
		l.problems.Add(l.file.Version.At(), "version %d is not one that this Slipway reads; write 1, or upgrade Slipway", version)
	}
	return Identity{
		Cluster:           string(l.file.Name.V),
		Environment:       string(l.file.Environment.V),
		TemporalAddress:   string(l.file.Temporal.Address.V),
		TemporalNamespace: l.file.Temporal.Namespace.V,
	}
}

// locate resolves a path against the file that names it, or the home folder.
func (l *loader) locate(value optional[localPath]) File {
	if !value.Valid {
		return File{}
	}
	path := string(value.V)
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, _ := os.UserHomeDir()
		return File{Path: filepath.Join(cmp.Or(home, "~"), rest), At: value.At()}
	}
	if dir := filepath.Dir(value.At().File); !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
		if dir != l.dir {
			l.rebased[value.Node] = relativeTo(l.dir, path)
		}
	}
	return File{Path: path, At: value.At()}
}

func relativeTo(dir, path string) string {
	absoluteDir, _ := filepath.Abs(dir)
	absolute, _ := filepath.Abs(path)
	relative, _ := filepath.Rel(absoluteDir, absolute)
	return cmp.Or(relative, path)
}
