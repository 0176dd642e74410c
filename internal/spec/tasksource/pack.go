package tasksource

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// MaxCompressed is the most that a task's archive may take once it is compressed.
const MaxCompressed = 1 << 20

// tarHeaderSize is what each entry adds to an archive beside its content.
const tarHeaderSize = 512

// Folder is a packed task folder.
type Folder struct {
	Dir   Dir
	Files []taskdir.File
	// Archive is an uncompressed tar. The same files give the same bytes on any machine.
	Archive []byte
	// Digest is that of Archive.
	Digest digest.Digest
}

// Ops returns the operations that the folder has a script for.
func (f Folder) Ops() []op.Op {
	var ops []op.Op
	for _, name := range op.Names() {
		operation := op.Op(name)
		isScript := func(file taskdir.File) bool { return file.HostPath() == operation.Script() }
		if slices.ContainsFunc(f.Files, isScript) {
			ops = append(ops, operation)
		}
	}
	return ops
}

// Pack reads a task's folder. It follows symbolic links, because their targets do not exist on the host.
func Pack(dir Dir) (Folder, error) {
	p := packer{root: dir, hostPaths: map[string]bool{}}
	if err := p.add("", nil); err != nil {
		return Folder{}, err
	}

	archive, err := taskdir.Archive(p.files)
	if err != nil {
		return Folder{}, err
	}
	size := compressedSize(archive)
	if size > MaxCompressed {
		return Folder{}, fmt.Errorf(
			"%s is %d KiB compressed, over the limit of 1 MiB; send large files by uploads", dir, size>>10)
	}
	return Folder{Dir: dir, Files: p.files, Archive: archive, Digest: digest.Of(archive)}, nil
}

// packer collects the files below root, in the order of their names.
type packer struct {
	root  Dir
	files []taskdir.File
	// size is roughly that of an archive of files.
	size int64
	// hostPaths has the name that each file will have on the host.
	hostPaths map[string]bool
}

// add adds the file or folder at name, which is relative to the root. parents are the folders that lead to it.
func (p *packer) add(name string, parents []fs.FileInfo) error {
	source := p.root.Join(name)
	info, err := source.stat()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is a link to nothing; fix or remove it", source)
	case err != nil:
		return err
	case p.size+info.Size() > taskdir.MaxUnpacked:
		return fmt.Errorf(
			"%s takes its task over the limits of 1 MiB compressed and 32 MiB unpacked; send large files by uploads", source)
	case info.IsDir():
		return p.addFolder(name, info, parents)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder; remove it", source)
	}
	return p.addFile(name, info)
}

func (p *packer) addFile(name string, info fs.FileInfo) error {
	source := p.root.Join(name)
	content, err := readFile(source)
	if err != nil {
		return err
	}

	// Only two modes exist, so that a different umask does not look like a changed task.
	file := taskdir.File{Name: name, Mode: 0o644, Content: content}
	isExecutable := info.Mode()&0o100 != 0
	if isExecutable || file.IsScript() {
		file.Mode = 0o755
	}
	if file.IsScript() {
		file.Content, err = normalizeScript(content)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}

	if p.hostPaths[file.HostPath()] {
		plain := p.root.Join(file.HostPath())
		return fmt.Errorf("%s and its template would be the same file on the host; remove one", plain)
	}
	p.hostPaths[file.HostPath()] = true
	p.files = append(p.files, file)
	p.size += info.Size() + tarHeaderSize
	return nil
}

func (p *packer) addFolder(name string, info fs.FileInfo, parents []fs.FileInfo) error {
	source := p.root.Join(name)
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return fmt.Errorf("%s links to a folder that contains it; remove the link", source)
	}
	entries, err := fs.ReadDir(source.FS, source.Path)
	if err != nil {
		return err
	}

	isRoot := name == ""
	if !isRoot {
		p.files = append(p.files, taskdir.Directory(name, 0o755))
		p.size += tarHeaderSize
	}
	for _, entry := range entries {
		// The defaults are not packed, so that a new timeout does not look like a changed task.
		isDefaults := isRoot && entry.Name() == DefaultsFile
		if isDefaults || isIgnored(entry.Name()) {
			continue
		}
		if err := p.add(path.Join(name, entry.Name()), append(parents, info)); err != nil {
			return err
		}
	}
	return nil
}

// readFile applies the limit again, because a file can hold more than its size says, as those in /proc do.
func readFile(source Dir) ([]byte, error) {
	file, err := source.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return fileio.ReadAll(source.String(), file, taskdir.MaxUnpacked)
}

// isIgnored reports whether a name is one that git, editors and file managers leave behind. Such a file must not
// make a task look changed.
func isIgnored(name string) bool {
	patterns := []string{".git", ".DS_Store", "Thumbs.db", ".*.sw[a-p]", ".#*", "*~"}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // The patterns are valid.
		return matched
	})
}

// normalizeScript undoes what Windows editors do to a script: it decodes it to UTF-8, and ends its lines with LF.
// A script whose first line already ends with LF keeps its carriage returns, because they are either intended or
// part of a binary payload.
func normalizeScript(content []byte) ([]byte, error) {
	content, err := text.Decode(content)
	if err != nil {
		return nil, err
	}

	firstLine, _, _ := bytes.Cut(content, []byte("\n"))
	if !bytes.HasSuffix(firstLine, []byte("\r")) {
		return content, nil
	}
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), nil
}

// compressedSize returns the size of data under gzip. It does not compress data that is far below the limit anyway.
func compressedSize(data []byte) int {
	if len(data) < MaxCompressed/2 {
		return len(data)
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(data) // Writing to a buffer cannot fail.
	_ = writer.Close()
	return compressed.Len()
}
