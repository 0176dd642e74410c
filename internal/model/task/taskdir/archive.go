package taskdir

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"time"
)

// MaxUnpacked is the most that the files of one folder may take together.
const MaxUnpacked = 32 << 20

// Archive returns a tar of the files. It holds no owner and a fixed time, so equal files give equal bytes.
func Archive(files []File) ([]byte, error) {
	// The time is not the Unix epoch, because GNU tar warns about that.
	fixedTime := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range files {
		header := &tar.Header{
			Name:    file.Name,
			Mode:    file.Mode,
			Size:    int64(len(file.Content)),
			ModTime: fixedTime,
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.Content); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}

// Unarchive returns the files in a tar. A hard link, which a host's tar may write, becomes a copy.
func Unarchive(archive []byte) ([]File, error) {
	var files []File
	contentByName := map[string][]byte{}
	reader := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}

		content, err := io.ReadAll(io.LimitReader(reader, MaxUnpacked))
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeLink {
			content = contentByName[header.Linkname]
		}
		contentByName[header.Name] = content
		files = append(files, File{Name: header.Name, Mode: header.Mode, Content: content})
	}
}
