// Package taskdir packs a task folder into the archive that hosts receive.
package taskdir

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/digest"
)

// Limits on one folder.
const (
	MaxCompressed = 1 << 20
	MaxUnpacked   = 32 << 20
)

// InstallScript is the script that every task has.
const InstallScript = "install.sh"

// Folder is a packed task folder.
type Folder struct {
	// Archive is a plain tar. The same files give the same bytes on any machine.
	Archive []byte
	Digest  digest.Digest
	// Command runs the install script from within the folder.
	Command []string
}

// Pack reads the folder. It follows symbolic links, since their targets are not on the host.
func Pack(dir string) (Folder, error) {
	var p packer
	p.tar = tar.NewWriter(&p.archive)
	if err := errors.Join(p.add(dir, "", nil), p.tar.Close()); err != nil {
		return Folder{}, err
	}
	if p.command == nil {
		return Folder{}, fmt.Errorf("%s has no %s; add one", dir, InstallScript)
	}
	if size := compressedSize(p.archive.Bytes()); size > MaxCompressed {
		return Folder{}, fmt.Errorf("%s is %d KiB compressed, over the limit of 1 MiB; let the script download large files", dir, size>>10)
	}
	return Folder{Archive: p.archive.Bytes(), Digest: digest.Of(p.archive.Bytes()), Command: p.command}, nil
}

type packer struct {
	archive bytes.Buffer
	tar     *tar.Writer
	command []string
}

func (p *packer) add(source, name string, parents []fs.FileInfo) error {
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is a link to nothing; mend or remove it", source)
	case err != nil:
		return err
	case int64(p.archive.Len())+info.Size() > MaxUnpacked:
		return fmt.Errorf("%s takes its task over the limits of 1 MiB compressed and 32 MiB unpacked; let the script download large files", source)
	case info.IsDir():
		return p.addDir(source, name, info, parents)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder; remove it", source)
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	mode := int64(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	if path.Ext(name) == ".sh" {
		content, mode = asScript(content), 0o755
	}
	if name == InstallScript {
		p.command = command(name, content)
	}
	return WriteFile(p.tar, name, mode, content)
}

func (p *packer) addDir(source, name string, info fs.FileInfo, parents []fs.FileInfo) error {
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return fmt.Errorf("%s links to a folder that contains it; remove the link", source)
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	if name != "" {
		if err := WriteDir(p.tar, name, 0o755); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if isLitter(entry.Name()) {
			continue
		}
		if err := p.add(filepath.Join(source, entry.Name()), path.Join(name, entry.Name()), append(parents, info)); err != nil {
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

// WriteFile adds a file to an archive, with no owner or time that could vary.
func WriteFile(archive *tar.Writer, name string, mode int64, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content)), ModTime: fixedTime()}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// WriteDir adds a folder to an archive.
func WriteDir(archive *tar.Writer, name string, mode int64) error {
	return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode, ModTime: fixedTime()})
}

// fixedTime is not the epoch, which GNU tar warns about.
func fixedTime() time.Time { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) }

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
