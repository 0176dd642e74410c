package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
)

// refusalLifetime is how long a password is not tried again on a host that has refused it. It is the time over which
// pam_faillock counts failures by default.
const refusalLifetime = 15 * time.Minute

// refusalPath returns the empty file that stands for a refusal. It is a file because a command's plan and its run are
// made by different processes. Its name comes from the sealed password, which tells nothing about the password itself
// and is new with each command.
func (p sudoPassword) refusalPath() string {
	login := fmt.Appendf(nil, "%q %d %q %s", p.target.Address, p.target.Port, p.target.User, p.target.SudoPassword)
	return filepath.Join(p.keyring.RefusalsDir, string(digest.Of(login)))
}

func (p sudoPassword) wasRefused() bool {
	return p.keyring.RefusalsDir != "" && isRecentRefusal(p.refusalPath())
}

func isRecentRefusal(path string) bool {
	info, err := os.Stat(path)
	return err == nil && time.Since(info.ModTime()) < refusalLifetime
}

// noteRefusal also removes the refusals that have expired. It ignores errors, which only cost a further try.
func (p sudoPassword) noteRefusal() {
	dir := p.keyring.RefusalsDir
	if dir == "" {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !isRecentRefusal(path) {
			_ = os.Remove(path)
		}
	}
	_ = os.MkdirAll(dir, 0o700)
	_ = os.WriteFile(p.refusalPath(), nil, 0o600)
}
