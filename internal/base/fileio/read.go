// Package fileio reads files within a limit, without hanging on what is no file, and writes private ones.
package fileio

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
)

// Limits that several kinds of files share.
const (
	// MaxKeyBytes is for a key, a certificate, a token and the like.
	MaxKeyBytes = 1 << 20
	// MaxConfigBytes is for a configuration file.
	MaxConfigBytes = 8 << 20
)

// writerWait is how long a named pipe may be without a writer, which may have been started beside this command.
const writerWait = 2 * time.Second

// TooLargeError says that a file is over its limit.
type TooLargeError struct{ Limit int }

func (e TooLargeError) Error() string {
	if e.Limit%(1<<20) == 0 {
		return fmt.Sprintf("it is larger than the limit of %d MiB", e.Limit>>20)
	}
	return fmt.Sprintf("it is larger than the limit of %d KiB", e.Limit>>10)
}

// Read returns the content of a file that the user has named, which may also be a pipe or a terminal.
// Its error is a *fs.PathError.
func Read(path string, limit int) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file, limit)
}

// ReadRegular is Read for a file that Slipway finds by itself, or reads more than once. It refuses a pipe.
func ReadRegular(path string, limit int) ([]byte, error) {
	file, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file, limit)
}

// ReadAll reads input to its end, unless that lies past the limit. name is what the error calls it.
func ReadAll(name string, input io.Reader, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(input, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(content) > limit {
		return nil, &fs.PathError{Op: "read", Path: name, Err: TooLargeError{Limit: limit}}
	}
	return content, nil
}

// Open opens what Read reads, for a caller that streams it and keeps to a limit of its own.
func Open(path string) (io.ReadCloser, error) {
	file, info, err := open(path)
	if err != nil {
		return nil, err
	}
	isPipe := info.Mode()&fs.ModeNamedPipe != 0
	switch {
	case isPipe && !isDescriptor(path):
		return &namedPipe{file: file}, nil
	case isPipe, isRegular(info), term.IsTerminal(int(file.Fd())):
		return file, nil
	}
	_ = file.Close()
	return nil, notAFile(path, info)
}

// OpenRegular opens a regular file, or /dev/null, which stands for an empty one.
func OpenRegular(path string) (*os.File, error) {
	file, info, err := open(path)
	if err != nil {
		return nil, err
	}
	if !isRegular(info) {
		_ = file.Close()
		return nil, notAFile(path, info)
	}
	return file, nil
}

// open does not wait for a pipe's writer, as os.Open would. Reads from the file block as usual.
func open(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = syscall.SetNonblock(int(file.Fd()), false)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func isRegular(info fs.FileInfo) bool {
	if info.Mode().IsRegular() {
		return true
	}
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// isDescriptor reports whether the path is one that a shell gives to a pipe that it has connected already.
func isDescriptor(path string) bool {
	return path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}

func notAFile(path string, info fs.FileInfo) error {
	reason := errors.New("it is a device, and not a file")
	switch {
	case info.IsDir():
		reason = syscall.EISDIR
	case info.Mode()&fs.ModeNamedPipe != 0:
		reason = errors.New("it is a pipe, and not a file")
	}
	return &fs.PathError{Op: "read", Path: path, Err: reason}
}

// namedPipe waits a little for a writer. Without one, a pipe reads as if it were empty.
type namedPipe struct {
	file    *os.File
	started bool
}

func (p *namedPipe) Read(buffer []byte) (int, error) {
	const pause = 20 * time.Millisecond
	for range writerWait / pause {
		n, err := p.file.Read(buffer)
		if p.started || !errors.Is(err, io.EOF) {
			p.started = true
			return n, err
		}
		time.Sleep(pause)
	}
	return 0, &fs.PathError{Op: "read", Path: p.file.Name(), Err: errors.New("it is a pipe that nothing writes to")}
}

func (p *namedPipe) Close() error { return p.file.Close() }
