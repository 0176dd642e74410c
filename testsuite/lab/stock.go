package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// overlay.yaml names the same images and versions as scripts/bundle.sh.
const workloadImage = "lab.invalid/busybox:1"

func kubernetesVersions() []string { return []string{"1.34.0", "1.34.3"} }

// stock is the folders in the user's cache that hold what has been fetched and built. Each is named after all that went into it.
type stock struct {
	cache                         string
	debian, conda, builds, bundle string
}

func locateStock() (stock, error) {
	cache, err := os.UserCacheDir()
	s := stock{cache: filepath.Join(cache, "slipway-lab")}
	folder := func(name string, inputs ...string) string {
		sum := sha256.Sum256([]byte(source(name) + strings.Join(inputs, " ")))
		return filepath.Join(s.cache, fmt.Sprintf("%s-%x", name, sum[:6]))
	}
	s.debian, s.conda, s.builds = folder("debian"), folder("conda", kubernetesVersions()...), folder("builds")
	s.bundle = folder("bundle", s.debian, s.conda, s.builds)
	return s, err
}

func fillStock() error {
	s, err := locateStock()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.cache, 0o755); err != nil {
		return err
	}
	lock, err := os.Create(filepath.Join(s.cache, "lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	results := make(chan error)
	go func() { results <- fill("debian", s.debian) }()
	go func() { results <- fill("conda", s.conda, kubernetesVersions()...) }()
	if err := errors.Join(fill("builds", s.builds), <-results, <-results); err != nil {
		return err
	}
	return fill("bundle", s.bundle, append([]string{s.debian, s.conda, s.builds}, kubernetesVersions()...)...)
}

// fill runs a script in an empty folder, unless it has finished there before.
func fill(name, folder string, args ...string) error {
	done := folder + ".done"
	_, err := os.Stat(done)
	if err == nil {
		return nil
	}
	fmt.Fprintf(os.Stderr, "lab: preparing %s, once\n", folder)
	if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o755)); err != nil {
		return err
	}
	// In namespaces, so that neither a process nor a mount of debootstrap's outlasts an interruption.
	command := script(name, args...)
	command.Args = append([]string{"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}, command.Args...)
	command.Path, command.Err = exec.LookPath("unshare")
	command.Dir, command.SysProcAttr = folder, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("preparing %s: %w\n%s", folder, err, said[max(0, len(said)-4000):])
	}
	return os.WriteFile(done, nil, 0o644)
}
