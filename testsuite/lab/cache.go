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

// workloadImage must match overlay.yaml and scripts/bundle.sh, which name the same images and versions.
const workloadImage = "lab.invalid/busybox:1"

func kubernetesVersions() []string { return []string{"1.34.0", "1.34.3"} }

// cache holds the paths of what the lab downloads and builds, in the user's cache directory.
// The name of each directory includes a hash of its inputs, among them the script that fills it.
type cache struct {
	root                          string
	debian, conda, builds, bundle string
}

func locateCache() (cache, error) {
	userCache, err := os.UserCacheDir()
	s := cache{root: filepath.Join(userCache, "slipway-lab")}
	folder := func(name string, inputs ...string) string {
		sum := sha256.Sum256([]byte(source(name) + strings.Join(inputs, " ")))
		return filepath.Join(s.root, fmt.Sprintf("%s-%x", name, sum[:6]))
	}
	s.debian = folder("debian")
	s.conda = folder("conda", kubernetesVersions()...)
	s.builds = folder("builds")
	s.bundle = folder("bundle", s.debian, s.conda, s.builds)
	return s, err
}

func fillCache() error {
	s, err := locateCache()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.root, 0o755); err != nil {
		return err
	}
	lock, err := os.Create(filepath.Join(s.root, "lock"))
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

// fill runs a script in an empty directory, unless the script has already succeeded there.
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

	// The script runs in namespaces, so that none of debootstrap's processes or mounts outlasts an interruption.
	command := script(name, args...)
	unshare := []string{"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	command.Args = append(unshare, command.Args...)
	command.Path, command.Err = exec.LookPath("unshare")
	command.Dir = folder
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("preparing %s: %w\n%s", folder, err, output[max(0, len(output)-4000):])
	}
	return os.WriteFile(done, nil, 0o644)
}
