// Package spec turns the files that users write into a plan, or into a list of everything wrong with them.
package spec

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

// Spec is a checked spec.
type Spec struct {
	Identity
	// Desired lacks what only the operator's machine knows: login keys and known_hosts.
	Desired desired.Cluster
	// SSHAccess says where to find those, for each of the plan's servers.
	SSHAccess []Access
	// TemplateSSHAccess does the same for the templates of the plan's enrollment.
	TemplateSSHAccess []Access
	// Secrets says where to find the secret parameters, under the names that the plan knows them by.
	Secrets map[string]Secret
	// SaveDirs has the folder for fetched files, by server and task.
	SaveDirs map[[2]string]string
	Archives map[digest.Digest][]byte
	// TaskFolders are what the archives were made from.
	TaskFolders TaskFolders
	// Images names the images that the spec can build.
	Images []string
	// Merged is the files laid over each other, with paths relative to the first.
	Merged *document.Node
	// Kubernetes says where to find what that section refers to.
	Kubernetes KubernetesAccess
}

// Identity says which state a spec belongs to.
type Identity struct {
	Cluster     string
	Environment string
	// TemporalAddress and TemporalNamespace are set when the spec pins where its state lives.
	TemporalAddress   string
	TemporalNamespace string
}

// Access is what a server's SSH settings refer to. Users and ports that the spec leaves open are zero in its plan.
type Access struct {
	Host, Bastion      Login
	KnownHosts, Config File
	AuthorizedKeys     []File
	// BastionGiven is true if the spec names a bastion, or says that there is none.
	BastionGiven bool
	At           document.Position
}

// Login is a login key and what goes with it.
type Login struct {
	Key, Certificate File
	Passphrase       Secret
}

// Secret is where a secret is to be found. Kind is env, file or sops, or empty for none.
type Secret struct {
	Kind string
	// Name is the variable or the file; Key, a path within a sops file.
	Name, Key string
	At        document.Position
}

// Options change how a spec is read, for one command.
type Options struct {
	// Profile replaces the profile of Task or, with no Task, of every task that has one of this name.
	Profile, Task string
	// AddTo lists servers that get Task although they do not list it.
	AddTo []string
	// KeepDeleteOrder keeps the dependencies of tasks whose operation is delete, which an apply needs turned round.
	KeepDeleteOrder bool
	// Image, if set, gives a plan that builds that image, in place of the cluster's.
	Image string
	// PrivateIP, if set, replaces ssh.ip.
	PrivateIP *bool
	// Install has a server installed, and not just checked.
	Install InstallApproval
}

// File is a path on the operator's machine, and the place that names it. An empty Path means none.
type File struct {
	Path string
	// Content is given in place of a path, where the spec allows that.
	Content string
	At      document.Position
}

// Load reads a spec and its overlays. Its error is a *document.Problems.
func Load(options Options, paths ...string) (*Spec, error) {
	l := newLoader(paths)
	l.options = options
	if !l.read(paths) || l.problems.IsFull() {
		return nil, l.problems
	}
	l.spec.Identity = l.identity()
	l.spec.Desired = desired.Cluster{Format: desired.Format, Name: l.spec.Cluster, Environment: l.spec.Environment}
	if options.Image != "" {
		l.file.keepOnlyWhatImagesUse()
	}
	library := l.newLibrary()
	members := l.members()
	l.learnSpellings()
	l.checkSections(library)
	l.addHosts(members)
	l.addTasks(members, library)
	l.checkImages(members)
	l.addSync()
	if options.Image == "" {
		l.addKubernetes(library)
		l.addServices()
		l.addFleet(members)
		l.addSinks()
	}
	l.addKubeadm()
	l.withdrawDraining()
	if !options.KeepDeleteOrder && l.problems.Err() == nil {
		l.orderDeletes()
	}
	l.liftTemplates(members)
	// The digest covers the whole folders, as that of an applied plan may, so that withholding is no change.
	l.spec.Desired.SpecDigest = portableDigest(l.spec.Desired)
	l.spec.TaskFolders = library.withholdSecrets(l.sources)
	if err := l.problems.Err(); err != nil {
		return nil, err
	}
	l.addOpenNodes(members)
	l.spec.Merged = l.root.Rewrite(l.rebased)
	spellOutChartValues(l.spec.Merged)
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
			document.Decode(field.Value, field.Key, new(temporalSection), &own)
			if own.Err() != nil {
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
	options  Options
	dir      string
	// spellings has the first spelling of each task's name, in which - and _ are alike.
	spellings map[string]identifier
	root      *document.Node
	file      file
	rebased   map[*document.Node]string
	// userData has each document that has been read; volumeOwners, the server of each volume by its name at Hetzner.
	userData     map[*document.Node]digest.Digest
	volumeOwners map[string]string
	// hostPools are those that existing hosts join.
	hostPools map[string]*pool
	spec      *Spec
	// sources are the spec's files, before they are merged.
	sources []*document.Node
}

func newLoader(paths []string) *loader {
	return &loader{
		problems:     &document.Problems{},
		dir:          filepath.Dir(paths[0]),
		rebased:      map[*document.Node]string{},
		spellings:    map[string]identifier{},
		userData:     map[*document.Node]digest.Digest{},
		volumeOwners: map[string]string{}, hostPools: map[string]*pool{},
		spec: &Spec{Archives: map[digest.Digest][]byte{}, Secrets: map[string]Secret{}, SaveDirs: map[[2]string]string{}},
	}
}

func (l *loader) read(paths []string) bool {
	readable := true
	for _, path := range paths {
		node := document.ReadFile(path, l.problems)
		l.sources = append(l.sources, node)
		switch {
		case node == nil || !document.ExpectKind(document.Mapping, node, "the spec", l.problems):
			readable = false
		case l.root == nil:
			l.root = node
		default:
			l.root = document.Merge(l.root, node, replacesWhole)
		}
	}
	return readable && document.Decode(l.root, "the spec", &l.file, l.problems)
}

func (l *loader) identity() Identity {
	if !l.file.Name.IsSet() {
		l.problems.Add(l.root.At, `the spec has no name; add a line such as "name: shop"`)
	}
	version := l.file.Version.Or(1)
	if version != 1 {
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
	rest, inHome := strings.CutPrefix(path, "~/")
	if inHome {
		home, _ := os.UserHomeDir()
		return File{Path: filepath.Join(cmp.Or(home, "~"), rest), At: value.At()}
	}
	dir := filepath.Dir(value.At().File)
	if !filepath.IsAbs(path) {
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
