package ssh

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/pkg/sftp"

	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// checksums hashes each large file once, however many servers it goes to.
type checksums struct {
	mutex sync.Mutex
	known map[string]checksum
}

type checksum struct {
	info os.FileInfo
	sum  string
}

func (c *checksums) of(path string) (string, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	file, err := fileio.OpenRegular(path)
	if err != nil {
		return "", fmt.Errorf("an upload cannot be read on the worker: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if last, seen := c.known[path]; seen && os.SameFile(last.info, info) && last.info.Size() == info.Size() && last.info.ModTime().Equal(info.ModTime()) {
		return last.sum, nil
	}
	// A file that has only just changed could change again within the clock's resolution.
	hash, settled := sha256.New(), time.Since(info.ModTime()) > 2*time.Second
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if c.known == nil {
		c.known = map[string]checksum{}
	}
	if settled {
		c.known[path] = checksum{info: info, sum: sum}
	}
	return sum, nil
}

// upload streams a file to a part file on the host, which gets its name only with the right checksum.
func (a *activities) upload(ctx context.Context, target protocol.Target, upload desired.Upload) error {
	sum, err := a.checksums.of(upload.Source)
	if err != nil {
		return failure.Permanent.Wrap(err)
	}
	// SFTP writes as the login user, so under sudo the part file is lent to that user.
	borrower := ""
	if target.Sudo && target.User != "root" {
		borrower = target.User
	}
	step := func(name string, stdin io.Reader) (reply, error) {
		return a.shell.await(ctx, target, invocation{script: "upload.sh", args: []string{name, upload.Dest, sum, upload.Mode, borrower}, stdin: stdin})
	}
	opened, err := step("open", nil)
	if err != nil || opened.words[0] == "current" {
		return err
	}
	source, err := fileio.OpenRegular(upload.Source)
	if err != nil {
		return failure.Permanent.Wrap(err)
	}
	defer source.Close()
	sent, err := a.sendBySFTP(ctx, target, source, string(opened.rest))
	if !sent && err == nil {
		_, err = step("fill", source)
	}
	if err == nil {
		_, err = step("close", nil)
	}
	return err
}

// sendBySFTP sends nothing if the host has no SFTP, or the login user cannot get at the part file.
func (a *activities) sendBySFTP(ctx context.Context, target protocol.Target, source *os.File, part string) (sent bool, err error) {
	session, err := a.shell.pool.Session(ctx, target)
	if err != nil {
		return false, err
	}
	release := sync.OnceFunc(func() { session.Release(ctx.Err() != nil) })
	defer release()
	defer context.AfterFunc(ctx, release)()
	remote := openBySFTP(session, part)
	if remote == nil {
		return false, ctx.Err()
	}
	_, err = remote.ReadFrom(source)
	err = errors.Join(err, remote.Close())
	_, answered := errors.AsType[*sftp.StatusError](err)
	if answered {
		return true, failure.Permanent.Errorf("writing %s: %v; is the host's disk full?", part, err)
	}
	return true, failure.Unreachable.Wrap(err)
}

func openBySFTP(session *sshconn.Session, path string) *sftp.File {
	client, err := session.SFTP()
	if err != nil {
		return nil
	}
	file, err := client.OpenFile(path, os.O_WRONLY)
	if err != nil {
		return nil
	}
	return file
}
