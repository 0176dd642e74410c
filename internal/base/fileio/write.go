package fileio

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// WritePrivate replaces a file whole or not at all, with one that only its owner can read.
// A link stays a link, and a pipe or a device, such as /dev/stdout, is only written to.
func WritePrivate(path string, content []byte) error {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || path == "/dev/stdout" || isDescriptor(path)) {
		return writeInPlace(path, content)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A new file, since whoever has the old one open could read on after a change of its mode.
	draft, err := os.CreateTemp(filepath.Dir(path), ".slipway-*")
	if err != nil {
		return &os.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// writeInPlace fails at once for a pipe that nothing reads.
func writeInPlace(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	err = syscall.SetNonblock(int(file.Fd()), false)
	if err == nil {
		_, err = file.Write(content)
	}
	return errors.Join(err, file.Close())
}
