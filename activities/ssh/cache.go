package ssh

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// runCache keeps one value for the run that has asked last, so that its servers do not each query Temporal for it.
// A run is identified by its nonce.
type runCache[T any] struct {
	mutex sync.Mutex
	nonce string
	value T
}

// get calls load if the value is another run's. Concurrent callers wait for that one call.
func (c *runCache[T]) get(nonce string, load func() (T, error)) (T, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.nonce == nonce {
		return c.value, nil
	}

	value, err := load()
	if err != nil {
		return value, err
	}
	c.nonce = nonce
	c.value = value
	return value, nil
}

// modTimeResolution is the coarsest resolution of a file system's timestamps.
const modTimeResolution = 2 * time.Second

// checksumCache hashes each upload once, however many servers it goes to.
type checksumCache struct {
	mutex  sync.Mutex
	byPath map[string]fileChecksum
}

type fileChecksum struct {
	info fs.FileInfo
	sum  string
}

// get returns the SHA-256 of a file on the worker. Its errors are Permanent.
func (c *checksumCache) get(path string) (string, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	file, err := fileio.OpenRegular(path)
	if err != nil {
		return "", failure.Permanent.Errorf("an upload cannot be read on the worker: %v", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	cached, isCached := c.byPath[path]
	if isCached && isUnchanged(cached.info, info) {
		return cached.sum, nil
	}

	// A file that has only just changed could change again and keep its timestamp.
	canCache := time.Since(info.ModTime()) > modTimeResolution
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", failure.Permanent.Wrap(err)
	}
	sum := hex.EncodeToString(hash.Sum(nil))

	if c.byPath == nil {
		c.byPath = map[string]fileChecksum{}
	}
	if canCache {
		c.byPath[path] = fileChecksum{info: info, sum: sum}
	}
	return sum, nil
}

func isUnchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
