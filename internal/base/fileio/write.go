package fileio

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// WritePrivate atomically replaces a file with one that only its owner can read.
// A symbolic link stays a link. A pipe or a device, such as /dev/stdout, is written to and not replaced.
func WritePrivate(path string, content []byte) error {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || path == "/dev/stdout" || isDescriptor(path)) {
		return writeInPlace(path, content)
	}
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		path = target
	}

	// Changing the old file's mode would not do, because whoever has it open could go on reading it.
	temporary, err := os.CreateTemp(filepath.Dir(path), ".slipway-*")
	if err != nil {
		return &os.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	defer os.Remove(temporary.Name())
	defer temporary.Close()

	if _, err := temporary.Write(content); err != nil {
		return err
	}
	if err := temporary.Sync(); err != nil {
		return err
	}
	if err := temporary.Close(); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// writeInPlace opens the path without blocking, so that it fails at once for a pipe that has no reader.
func writeInPlace(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()

	if err := syscall.SetNonblock(int(file.Fd()), false); err != nil {
		return err
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Close()
}
