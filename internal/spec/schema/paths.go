package schema

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// LocalPath is a path on the operator's machine. A relative one starts at the file in which it is written.
type LocalPath string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *LocalPath) UnmarshalText(data []byte) error {
	*p = LocalPath(data)
	if len(data) == 0 || hasControl(string(data)) {
		return errors.New("this is not a path; name a file, not its content")
	}
	return nil
}

// RemotePath is a path on a host that starts with / or ~/. It is cleaned, and cannot climb above that start.
type RemotePath string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *RemotePath) UnmarshalText(data []byte) error {
	written := string(data)
	isRooted := strings.HasPrefix(written, "/") || strings.HasPrefix(written, "~/")
	if !isRooted || len(written) > 512 || hasControl(written) {
		return fmt.Errorf("%q is not a path on the host; start it with / or ~/, and keep it to one line of 512 bytes", data)
	}
	root, rest, _ := strings.Cut(written, "/")
	*p = RemotePath(root + path.Clean("/"+rest))
	return nil
}

// FetchPath is a file on a host. It is absolute, under ~/, or relative to the task's folder.
type FetchPath string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *FetchPath) UnmarshalText(data []byte) error {
	written := string(data)
	*p = FetchPath(written)
	isFolder := strings.HasSuffix(written, "/") || slices.Contains([]string{".", "..", "~"}, path.Base(written))
	if isFolder || hasControl(written) {
		return fmt.Errorf("%q does not name a file; list each file to fetch", data)
	}
	return nil
}

// FolderName names a task's folder as NAME or CATEGORY/NAME.
type FolderName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *FolderName) UnmarshalText(data []byte) error {
	*n = FolderName(data)
	first, second, hasSlash := strings.Cut(string(data), "/")
	if !IsIdentifier(first) || (hasSlash && !IsIdentifier(second)) {
		return fmt.Errorf(
			"%q is not a task folder's name; write NAME or CATEGORY/NAME, and list other places in task_paths", data)
	}
	return nil
}

// FileMode is a file's permissions, converted to four octal digits.
type FileMode string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *FileMode) UnmarshalText(data []byte) error {
	bits, err := strconv.ParseUint(strings.TrimPrefix(string(data), "0o"), 8, 12)
	if err != nil || len(data) < 3 {
		return fmt.Errorf("%q is not a file mode; write it in octal, like 0644", data)
	}
	*m = FileMode(fmt.Sprintf("%04o", bits))
	return nil
}
