package taskdir

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path"
	"strings"
	"time"
)

// File is a file or, if its name ends in a slash, a folder.
type File struct {
	Name    string
	Mode    int64
	Content []byte
}

// Directory returns the entry for a folder.
func Directory(name string, mode int64) File { return File{Name: name + "/", Mode: mode} }

// IsTemplate reports whether the file is rendered before it is sent.
func (f File) IsTemplate() bool {
	return strings.HasSuffix(f.Name, TemplateSuffix) && path.Base(f.Name) != TemplateSuffix
}

// HostPath is the file's name on the host.
func (f File) HostPath() string {
	if f.IsTemplate() {
		return strings.TrimSuffix(f.Name, TemplateSuffix)
	}
	return f.Name
}

// IsScript reports whether the file is a *.sh on the host.
func (f File) IsScript() bool { return strings.HasSuffix(f.HostPath(), ".sh") }

// Archive returns a tar with no owner or time that could vary.
func Archive(files []File) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	// Not the epoch, which GNU tar warns about.
	fixed := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, file := range files {
		if err := archive.WriteHeader(&tar.Header{Name: file.Name, Mode: file.Mode, Size: int64(len(file.Content)), ModTime: fixed}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// Unarchive reads a tar. A hard link becomes a copy.
func Unarchive(archive []byte) (files []File, err error) {
	contents := map[string][]byte{}
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		file := File{Name: header.Name, Mode: header.Mode}
		file.Content, err = io.ReadAll(io.LimitReader(reader, MaxUnpacked))
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeLink {
			file.Content = contents[header.Linkname]
		}
		files, contents[file.Name] = append(files, file), file.Content
	}
}
