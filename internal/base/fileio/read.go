// Package fileio reads and writes files whose paths come from users.
//
// Every read has a size limit, and none hangs on a device or on a pipe that has no writer. Use [Read] for a path that
// the user has typed, [ReadRegular] for one that Slipway finds by itself, and [WritePrivate] to write a secret.
package fileio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Limits that several kinds of files share.
const (
	// MaxKeyBytes is for a key, a certificate, a token and the like.
	MaxKeyBytes = 1 << 20
	// MaxConfigBytes is for a configuration file.
	MaxConfigBytes = 8 << 20
)

const (
	// writerTimeout is how long a named pipe may be without a writer. A shell may start the writer together with this
	// command, so it need not be there at once.
	writerTimeout      = 2 * time.Second
	writerPollInterval = 20 * time.Millisecond
)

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

// ReadAll reads input to its end, and fails if it is longer than the limit. name is what the error calls it.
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

// Open accepts the same paths as [Read]. It is for a caller that streams the content, and applies its own limit.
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
	return nil, notAFileError(path, info)
}

// OpenRegular opens a regular file, or /dev/null, which stands for an empty one.
func OpenRegular(path string) (*os.File, error) {
	file, info, err := open(path)
	if err != nil {
		return nil, err
	}
	if !isRegular(info) {
		_ = file.Close()
		return nil, notAFileError(path, info)
	}
	return file, nil
}

// open is os.Open, except that it does not wait for a pipe's writer. Reads from the file block as usual.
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

// isRegular also accepts /dev/null.
func isRegular(info fs.FileInfo) bool {
	if info.Mode().IsRegular() {
		return true
	}
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// isDescriptor reports whether the path names an open file descriptor, as <(command) in a shell does.
// Such a pipe is already connected, so there is no writer to wait for.
func isDescriptor(path string) bool {
	return path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}

func notAFileError(path string, info fs.FileInfo) error {
	reason := errors.New("it is a device, and not a file")
	switch {
	case info.IsDir():
		reason = syscall.EISDIR
	case info.Mode()&fs.ModeNamedPipe != 0:
		reason = errors.New("it is a pipe, and not a file")
	}
	return &fs.PathError{Op: "read", Path: path, Err: reason}
}

// namedPipe waits for a writer on its first read. A pipe that has none reads as if it were empty, which would hide
// the user's mistake.
type namedPipe struct {
	file      *os.File
	hasWriter bool
}

func (p *namedPipe) Read(buffer []byte) (int, error) {
	if p.hasWriter {
		return p.file.Read(buffer)
	}

	var n int
	var readErr error
	tryRead := func(context.Context) (bool, error) {
		n, readErr = p.file.Read(buffer)
		return !errors.Is(readErr, io.EOF), nil
	}
	err := wait.PollUntilContextTimeout(context.Background(), writerPollInterval, writerTimeout, true, tryRead)
	if err != nil {
		return 0, &fs.PathError{Op: "read", Path: p.file.Name(), Err: errors.New("it is a pipe that nothing writes to")}
	}
	p.hasWriter = true
	return n, readErr
}

func (p *namedPipe) Close() error { return p.file.Close() }
