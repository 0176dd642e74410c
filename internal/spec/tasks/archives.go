package tasks

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/spec/source"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

// Archives holds the packed folders of a cluster's tasks. The zero value is empty.
type Archives struct {
	byDigest map[digest.Digest]*archive
}

// archive is the content of one or more folders that have the same files.
type archive struct {
	tar   []byte
	files []taskdir.File
	// ownDirs are the user's folders that have this content, by path. Recipes are left out, since they hold no secrets.
	ownDirs map[string]tasksource.Dir
}

// Get returns the archive that has a digest, or nil.
func (a *Archives) Get(key digest.Digest) []byte {
	if found, ok := a.byDigest[key]; ok {
		return found.tar
	}
	return nil
}

// All returns every archive, in no particular order.
func (a *Archives) All() [][]byte {
	var all [][]byte
	for _, found := range a.byDigest {
		all = append(all, found.tar)
	}
	return all
}

func (a *Archives) add(folder *tasksource.Folder) {
	added := a.put(folder.Digest, folder.Archive, folder.Files)
	if !isBuiltIn(folder.Dir) {
		added.ownDirs[folder.Dir.String()] = folder.Dir
	}
}

// put returns the archive that has a digest, which it adds if it is new.
func (a *Archives) put(key digest.Digest, tar []byte, files []taskdir.File) *archive {
	if a.byDigest == nil {
		a.byDigest = map[digest.Digest]*archive{}
	}
	if a.byDigest[key] == nil {
		a.byDigest[key] = &archive{tar: tar, files: files, ownDirs: map[string]tasksource.Dir{}}
	}
	return a.byDigest[key]
}

// Withhold removes the files at these paths from the archives, also where a link has brought them in, and points the
// tasks at the new archives. secrets says where the tasks' secret parameters are read from.
//
// The content digests of the tasks stay as they are. They cover the whole folder, and a task must not look changed
// because one of its files has been declared a secret.
func (a *Archives) Withhold(paths []string, tasks []desired.Task, secrets map[string]source.Secret) error {
	var secretFiles []fs.FileInfo
	for _, secretPath := range paths {
		info, err := os.Stat(secretPath)
		if err == nil && info.Mode().IsRegular() {
			secretFiles = append(secretFiles, info)
		}
	}
	if len(secretFiles) == 0 {
		return nil
	}

	for _, oldDigest := range slices.Sorted(maps.Keys(a.byDigest)) {
		withheld := a.byDigest[oldDigest].find(secretFiles)
		if len(withheld) == 0 {
			continue
		}
		newDigest, err := a.repack(oldDigest, withheld)
		if err != nil {
			return err
		}
		for _, task := range tasks {
			for i := range task.Parts {
				part := &task.Parts[i]
				if part.Archive == oldDigest {
					part.Archive = newDigest
					part.SecretFiles = append(part.SecretFiles, filesToRecreate(task, secrets, withheld)...)
				}
			}
		}
	}
	return nil
}

// withheldFile is a packed file that is a secret.
type withheldFile struct {
	taskdir.File
	// info identifies the file on disk.
	info fs.FileInfo
}

// find returns the packed files that are, in any of the folders, one of these files on disk.
func (a *archive) find(secretFiles []fs.FileInfo) []withheldFile {
	var found []withheldFile
	for _, dirPath := range slices.Sorted(maps.Keys(a.ownDirs)) {
		for _, file := range a.files {
			location := a.ownDirs[dirPath].Join(file.Name)
			info, err := fs.Stat(location.FS, location.Path)
			isSameFile := func(secret fs.FileInfo) bool { return os.SameFile(secret, info) }
			if err == nil && slices.ContainsFunc(secretFiles, isSameFile) {
				found = append(found, withheldFile{File: file, info: info})
			}
		}
	}
	return found
}

// repack replaces an archive with one that lacks the withheld files, and returns the new digest.
func (a *Archives) repack(oldDigest digest.Digest, withheld []withheldFile) (digest.Digest, error) {
	old := a.byDigest[oldDigest]
	isWithheld := func(file taskdir.File) bool {
		return slices.ContainsFunc(withheld, func(secret withheldFile) bool { return secret.Name == file.Name })
	}
	files := slices.DeleteFunc(slices.Clone(old.files), isWithheld)
	tar, err := taskdir.Archive(files)
	if err != nil {
		return "", err
	}

	newDigest := digest.Of(tar)
	delete(a.byDigest, oldDigest)
	repacked := a.put(newDigest, tar, files)
	maps.Copy(repacked.ownDirs, old.ownDirs)
	return newDigest, nil
}

// filesToRecreate returns the withheld files that are secret parameters of the task itself. Its host gets their values
// anyway, so the worker can put them back into the folder.
func filesToRecreate(
	task desired.Task, secrets map[string]source.Secret, withheld []withheldFile,
) []desired.SecretFile {
	var files []desired.SecretFile
	seen := map[string]bool{}
	for _, param := range task.Params {
		secret := secrets[param.Secret]
		if secret.Kind != source.FromFile {
			continue
		}
		info, err := os.Stat(secret.Name)
		if err != nil {
			continue
		}

		for _, file := range withheld {
			if seen[file.Name] || !os.SameFile(info, file.info) {
				continue
			}
			seen[file.Name] = true
			files = append(files, desired.SecretFile{
				Name:       file.Name,
				Mode:       file.Mode,
				Param:      param.Name,
				LineEnding: trimmedLineEnding(file.Content),
			})
		}
	}
	return files
}

// trimmedLineEnding returns what text.FileValue removes from a secret's file.
func trimmedLineEnding(data []byte) string {
	// A file that cannot be decoded is reported when the secret is read.
	decoded, _ := text.Decode(data)
	content := string(decoded)
	return strings.TrimPrefix(content, text.FileValue(content))
}
