// Package statedir is the folder that holds the embedded Temporal's database and the workers'
// key, and the locks through which the processes that share it find each other.
package statedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/fileio"
)

// format is the version of the folder's layout.
const format = "1\n"

// Dir is the absolute path of a state directory.
type Dir string

// Open creates the directory if need be, and closes it to other users.
func Open(path string) (Dir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err == nil {
		err = Dir(path).claim()
	}
	if err != nil {
		return "", fmt.Errorf("state directory: %w; set SLIPWAY_STATE_DIR to a folder that you can write to", err)
	}
	return Dir(path), nil
}

func (d Dir) claim() error {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return err
	}
	// A folder that serves other ends, /tmp say, is not ours to close. The files in it are private anyway.
	shared := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !isOurs(entry.Name()) })
	if !shared {
		if err := os.Chmod(string(d), 0o700); err != nil { //nolint:gosec // A folder needs its x bit.
			return err
		}
	}
	found, err := d.readOrCreate("format", func() ([]byte, error) { return []byte(format), nil })
	if err != nil || string(found) == format {
		return err
	}
	if _, err := strconv.Atoi(strings.TrimSpace(string(found))); err != nil {
		return fmt.Errorf("%s is damaged; delete it, and it is written anew", d.path("format"))
	}
	return fmt.Errorf("%s was written by a newer Slipway (format %q); upgrade this one", d, found)
}

func isOurs(name string) bool {
	return slices.ContainsFunc([]string{"format*", "key.txt*", "temporal.db*", "server.*", "tls.pem*", "replaced-*", "restoring-*", "*.lock", "local", "lost+found"}, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	})
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// read is for the directory's small files.
func (d Dir) read(name string) ([]byte, error) {
	return fileio.ReadRegular(d.path(name), fileio.MaxKeyBytes)
}

// DatabasePath is the path of Temporal's SQLite file.
func (d Dir) DatabasePath() string { return d.path("temporal.db") }

// LocalTasksPath is the folder for the attempts of tasks that run on the worker.
func (d Dir) LocalTasksPath() string { return d.path("local") }

// LogPath is the path of the log that the embedded server and its workers write.
func (d Dir) LogPath() string { return d.path("server.log") }

// OpenLog opens the log for appending, after setting a large one aside.
func (d Dir) OpenLog() (*os.File, error) {
	info, err := os.Stat(d.LogPath())
	if err == nil && info.Size() > 10<<20 {
		_ = os.Rename(d.LogPath(), d.LogPath()+".old") // If another process was quicker, so much the better.
	}
	return os.OpenFile(d.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// readOrCreate makes sure that all who ask at once get the same content.
func (d Dir) readOrCreate(name string, create func() ([]byte, error)) ([]byte, error) {
	if content, err := d.read(name); !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	content, err := create()
	if err == nil {
		err = d.place(name, content, os.Link)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return d.read(name)
}

// place writes a file in full before it gets its name, so that no crash leaves half of it.
func (d Dir) place(name string, content []byte, move func(from, to string) error) error {
	file, err := os.CreateTemp(string(d), name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return move(file.Name(), d.path(name))
}

// Endpoint is where the embedded server listens, or last did.
type Endpoint struct {
	Port    int `json:"port"`
	WebPort int `json:"web_port"`
	PID     int `json:"pid"`
	// WebSecret starts every path of Temporal Web, and is all that it asks for.
	WebSecret string `json:"web_secret,omitempty"`
	// Ready is false while the server starts.
	Ready bool `json:"ready"`
	// OnDemand is true if the server ends with its last client.
	OnDemand bool `json:"on_demand"`
	// StartError is why the server did not start, for the command that started it to tell.
	StartError string `json:"fault,omitempty"`
}

// Address is Temporal's gRPC address.
func (e Endpoint) Address() string { return fmt.Sprintf("127.0.0.1:%d", e.Port) }

// WebURL lets whoever has it, and is on this machine, into Temporal Web.
func (e Endpoint) WebURL() string {
	return fmt.Sprintf("http://127.0.0.1:%d/%s", e.WebPort, e.WebSecret)
}

// ReadEndpoint returns what was last published, or the zero value. It is only a hint unless the Server lock is held.
func (d Dir) ReadEndpoint() (endpoint Endpoint) {
	content, err := d.read("server.json")
	if err != nil || json.Unmarshal(content, &endpoint) != nil {
		return Endpoint{}
	}
	return endpoint
}

// WriteEndpoint records the endpoint.
func (d Dir) WriteEndpoint(endpoint Endpoint) error {
	content, err := json.Marshal(endpoint)
	if err != nil {
		return err
	}
	return d.place("server.json", content, os.Rename)
}

// WriteDaemonPID records the process that holds the Resident lock, which need not be the server's.
func (d Dir) WriteDaemonPID(pid int) error {
	return d.place("server.pid", []byte(strconv.Itoa(pid)), os.Rename)
}

// DaemonPID returns the process of slipway server, or 0 if none runs.
func (d Dir) DaemonPID() int {
	content, _ := d.read("server.pid")
	pid, err := strconv.Atoi(string(content))
	if err == nil && d.IsLockedExclusive(DaemonLock) {
		return pid
	}
	return 0
}

// CheckFreeSpace returns why nothing can be written in the directory, or nil. On a full disk, the log cannot say so itself.
func (d Dir) CheckFreeSpace() error {
	if err := d.place("server.room", make([]byte, 64<<10), func(string, string) error { return nil }); err != nil {
		return fmt.Errorf("%w; make room for the state directory, and nothing is lost", err)
	}
	return nil
}
