// Package taskdir finds task folders, and packs them into the archives that hosts receive.
package taskdir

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
	"github.com/slipway/slipway/internal/model/task/op"
)

// Limits on one folder.
const (
	MaxCompressed = 1 << 20
	MaxUnpacked   = 32 << 20
)

// Names that mean something in a task folder.
const (
	DefaultsFile   = "task.yaml"
	TemplateSuffix = ".tmpl"
)

// Folder is a packed task folder.
type Folder struct {
	Dir   Dir
	Files []File
	// Archive is a plain tar. The same files give the same bytes on any machine.
	Archive []byte
	Digest  digest.Digest
}

// Ops returns the operations that the folder has a script for.
func (f Folder) Ops() (ops []op.Op) {
	for _, name := range op.Names() {
		if slices.ContainsFunc(f.Files, func(file File) bool { return file.HostPath() == op.Op(name).Script() }) {
			ops = append(ops, op.Op(name))
		}
	}
	return ops
}

// Pack reads the folder. It follows symbolic links, since their targets are not on the host.
func Pack(dir Dir) (Folder, error) {
	p := packer{Folder: Folder{Dir: dir}, targets: map[string]bool{}}
	if err := p.add("", nil); err != nil {
		return Folder{}, err
	}
	var err error
	p.Archive, err = Archive(p.Files)
	if err != nil {
		return Folder{}, err
	}
	size := compressedSize(p.Archive)
	if size > MaxCompressed {
		return Folder{}, fmt.Errorf("%s is %d KiB compressed, over the limit of 1 MiB; send large files by uploads", dir, size>>10)
	}
	p.Digest = digest.Of(p.Archive)
	return p.Folder, nil
}

type packer struct {
	Folder
	size    int64
	targets map[string]bool
}

func (p *packer) add(name string, parents []fs.FileInfo) error {
	source := p.Dir.Join(name)
	info, err := fs.Stat(source.FS, source.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is a link to nothing; mend or remove it", source)
	case err != nil:
		return err
	case p.size+info.Size() > MaxUnpacked:
		return fmt.Errorf("%s takes its task over the limits of 1 MiB compressed and 32 MiB unpacked; send large files by uploads", source)
	case info.IsDir():
		return p.addDir(name, info, parents)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder; remove it", source)
	}
	file := File{Name: name, Mode: 0o644}
	file.Content, err = readFile(source)
	if err != nil {
		return err
	}
	if info.Mode()&0o100 != 0 {
		file.Mode = 0o755
	}
	if file.IsScript() {
		file.Content, file.Mode = asScript(file.Content), 0o755
	}
	if p.targets[file.HostPath()] {
		return fmt.Errorf("%s and its template would be the same file on the host; remove one", p.Dir.Join(file.HostPath()))
	}
	p.Files, p.size, p.targets[file.HostPath()] = append(p.Files, file), p.size+info.Size()+512, true
	return nil
}

// readFile has a limit of its own, since a file can hold more than its size says.
func readFile(source Dir) ([]byte, error) {
	file, err := source.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return fileio.ReadAll(source.String(), file, MaxUnpacked)
}

func (p *packer) addDir(name string, info fs.FileInfo, parents []fs.FileInfo) error {
	source := p.Dir.Join(name)
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return fmt.Errorf("%s links to a folder that contains it; remove the link", source)
	}
	entries, err := fs.ReadDir(source.FS, source.Path)
	if err != nil {
		return err
	}
	if name != "" {
		p.Files, p.size = append(p.Files, Directory(name, 0o755)), p.size+512
	}
	for _, entry := range entries {
		// The defaults stay behind, so that a new timeout does not look like a changed task.
		if isLitter(entry.Name()) || name == "" && entry.Name() == DefaultsFile {
			continue
		}
		if err := p.add(path.Join(name, entry.Name()), append(parents, info)); err != nil {
			return err
		}
	}
	return nil
}

// isLitter spots what editors and file managers leave behind, which must not look like a changed task.
func isLitter(name string) bool {
	return slices.ContainsFunc([]string{".git", ".DS_Store", "Thumbs.db", ".*.sw[a-p]", ".#*", "*~"}, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func compressedSize(data []byte) int {
	if len(data) < MaxCompressed/2 {
		return len(data)
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(data) // A buffer cannot fail.
	_ = writer.Close()
	return compressed.Len()
}
