package ssh

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/pkg/sftp"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// fileTransfer streams one upload to a host. The data goes to a temporary file, which gets its name only if its
// checksum is right.
type fileTransfer struct {
	shell    shell.Shell
	target   sshtarget.Target
	upload   desired.Upload
	checksum string
}

// run sends nothing if the host already has the file.
func (t fileTransfer) run(ctx context.Context) error {
	opened, err := t.step(ctx, "open", nil)
	if err != nil {
		return err
	}
	if opened.Status.Kind() == "current" {
		return nil
	}

	if err := t.send(ctx, string(opened.Payload)); err != nil {
		return err
	}
	_, err = t.step(ctx, "close", nil)
	return err
}

// step runs one step of upload.sh.
func (t fileTransfer) step(ctx context.Context, name string, stdin io.Reader) (shell.Response, error) {
	// SFTP writes as the login user. Under sudo, that user therefore owns the temporary file until it is closed.
	temporaryOwner := ""
	if shell.UsesSudo(t.target) {
		temporaryOwner = t.target.User
	}
	return t.shell.RunWithoutTimeout(ctx, t.target, shell.Call{
		Script: script("upload.sh"),
		Args:   []string{name, t.upload.Dest, t.checksum, t.upload.Mode, temporaryOwner},
		Stdin:  stdin,
	})
}

// send fills the temporary file by SFTP if it can, and otherwise through the script's standard input.
func (t fileTransfer) send(ctx context.Context, temporaryPath string) error {
	source, err := fileio.OpenRegular(t.upload.Source)
	if err != nil {
		return failure.Permanent.Wrap(err)
	}
	defer source.Close()

	err = t.sendBySFTP(ctx, source, temporaryPath)
	if errors.Is(err, errNoSFTP) {
		_, err = t.step(ctx, "fill", source)
	}
	return err
}

// errNoSFTP means that the host has no SFTP, or that the login user cannot open the file. Nothing has been sent.
var errNoSFTP = errors.New("SFTP is not available")

func (t fileTransfer) sendBySFTP(ctx context.Context, source *os.File, temporaryPath string) error {
	session, err := t.shell.Pool.Session(ctx, t.target)
	if err != nil {
		return err
	}
	// The SFTP client takes no context, and only returns early if its session ends.
	release := sync.OnceFunc(func() { session.Release(ctx.Err() != nil) })
	defer release()
	stopWatching := context.AfterFunc(ctx, release)
	defer stopWatching()

	destination, err := openBySFTP(session, temporaryPath)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return errNoSFTP
	}

	_, writeErr := destination.ReadFrom(source)
	// The file must be closed even if the write has failed.
	closeErr := destination.Close()
	err = errors.Join(writeErr, closeErr)
	_, isFromHost := errors.AsType[*sftp.StatusError](err)
	if isFromHost {
		return failure.Permanent.Errorf("writing %s: %v; is the host's disk full?", temporaryPath, err)
	}
	return failure.Unreachable.Wrap(err)
}

func openBySFTP(session *sshconn.Session, path string) (*sftp.File, error) {
	sftpClient, err := session.SFTP()
	if err != nil {
		return nil, err
	}
	return sftpClient.OpenFile(path, os.O_WRONLY)
}
