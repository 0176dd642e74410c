package spec

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

// TaskFolders are the user's packed folders, by digest. Folders with the same content share one.
type TaskFolders map[digest.Digest][]tasksource.Folder

// withholdSecrets keeps every declared secret out of the archives. It looks at all that was written, in the spec's
// files and in task.yaml, since a secret is one also if an overlay replaces it or this command does not use it.
func (lib *library) withholdSecrets(sources []*document.Node) TaskFolders {
	folders := TaskFolders{}
	for name, folder := range lib.packed {
		if folder != nil && !strings.HasPrefix(name, builtIn) {
			folders[folder.Digest] = append(folders[folder.Digest], *folder)
		}
	}
	paths := map[string]bool{}
	for _, root := range slices.Concat(sources, lib.defaultSources) {
		lib.findSecretFiles(root, "", paths)
	}
	if err := folders.Withhold(lib.spec, slices.Collect(maps.Keys(paths))); err != nil {
		lib.problems.Add(lib.root.At, "%v", err)
	}
	return folders
}

// findSecretFiles adds the files that references and SSH keys name below a node. parent is the node's own key.
func (l *loader) findSecretFiles(node *document.Node, parent string, paths map[string]bool) {
	kind := referenceKind(node)
	if kind == "value" && parent != "params" {
		return
	}
	for _, item := range node.Items {
		l.findSecretFiles(item, "", paths)
	}
	for _, field := range node.Fields {
		isReference := field.Key == kind && (kind == "file" || kind == "sops") && !isNamedByUser(parent)
		// A public key stands for one in the agent.
		isKey := field.Key == "key" && (parent == "ssh" || parent == "bastion") && !strings.HasSuffix(field.Value.Text, ".pub")
		switch {
		case (isReference || isKey) && field.Value.Kind == document.Scalar:
			paths[l.locate(writtenAt(localPath(field.Value.Text), field.Value.At)).Path] = true
		case field.Key != "values" || parent == "params":
			l.findSecretFiles(field.Value, field.Key, paths)
		}
	}
}

// isNamedByUser reports whether a map's keys are the user's own, so that one called file is no reference.
func isNamedByUser(key string) bool {
	return slices.Contains([]string{"params", "labels", "headers"}, key)
}

// Withhold takes files out of the spec's archives, by whatever link they got in. The tasks' content digests stay as they
// are: they have always covered the whole folder, and a task must not look changed for this.
func (f TaskFolders) Withhold(s *Spec, paths []string) error {
	var secrets []fs.FileInfo
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() {
			secrets = append(secrets, info)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	for _, before := range slices.Sorted(maps.Keys(f)) {
		found := findFiles(f[before], secrets)
		if len(found) == 0 {
			continue
		}
		if err := f.repack(s, before, found); err != nil {
			return err
		}
	}
	return nil
}

// foundSecret is a packed file that is a declared secret.
type foundSecret struct {
	taskdir.File
	info fs.FileInfo
}

func findFiles(folders []tasksource.Folder, secrets []fs.FileInfo) (found []foundSecret) {
	for _, folder := range folders {
		for _, file := range folder.Files {
			source := folder.Dir.Join(file.Name)
			info, err := fs.Stat(source.FS, source.Path)
			if err == nil && slices.ContainsFunc(secrets, func(secret fs.FileInfo) bool { return os.SameFile(secret, info) }) {
				found = append(found, foundSecret{File: file, info: info})
			}
		}
	}
	return found
}

func (f TaskFolders) repack(s *Spec, before digest.Digest, found []foundSecret) error {
	folders := f[before]
	files := slices.DeleteFunc(slices.Clone(folders[0].Files), func(file taskdir.File) bool {
		return slices.ContainsFunc(found, func(secret foundSecret) bool { return secret.Name == file.Name })
	})
	archive, err := taskdir.Archive(files)
	if err != nil {
		return err
	}
	after := digest.Of(archive)
	delete(f, before)
	for _, folder := range folders {
		f[after] = append(f[after], tasksource.Folder{Dir: folder.Dir, Files: files, Archive: archive, Digest: after})
	}
	delete(s.Archives, before)
	for _, task := range s.Desired.Tasks {
		for i := range task.Parts {
			part := &task.Parts[i]
			if part.Archive == before {
				part.Archive, s.Archives[after] = after, archive
				part.SecretFiles = append(part.SecretFiles, ownSecretFiles(task, s.Secrets, found)...)
			}
		}
	}
	return nil
}

// ownSecretFiles returns the found files that are parameters of the task. Its host is trusted with those.
func ownSecretFiles(task desired.Task, secrets map[string]Secret, found []foundSecret) (files []desired.SecretFile) {
	for _, param := range task.Params {
		secret := secrets[param.Secret]
		if secret.Kind != "file" {
			continue
		}
		info, err := os.Stat(secret.Name)
		if err != nil {
			continue
		}
		for _, file := range found {
			listed := slices.ContainsFunc(files, func(other desired.SecretFile) bool { return other.Name == file.Name })
			if !listed && os.SameFile(info, file.info) {
				content := string(document.ToUTF8(file.Content))
				ending := content[len(text.FileValue(content)):]
				files = append(files, desired.SecretFile{Name: file.Name, Mode: file.Mode, Param: param.Name, LineEnding: ending})
			}
		}
	}
	return files
}
