package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

const (
	// nameVariable is set inside the namespaces. It names the lab's control groups.
	nameVariable = "SLIPWAY_LAB"
	// disk is where enter.sh mounts the lab's file system.
	disk = "/run/lab"
)

func inside() bool { return os.Getenv(nameVariable) != "" }

// UnavailableReason returns the reason why the lab cannot run on this machine, or "" if it can.
func UnavailableReason() string {
	if os.Geteuid() != 0 {
		return "the lab needs root"
	}
	required := []string{"debootstrap", "systemd-nspawn", "ip", "unshare", "nsenter", "mkfs.ext4", "micromamba", "go"}
	for _, program := range required {
		if _, err := exec.LookPath(program); err != nil {
			return "the lab needs " + program + "; see docs/internals/lab.md"
		}
	}
	return ""
}

// Enter returns only inside the lab's namespaces. Outside them, it fills the cache, runs the current program again
// inside, and exits with that program's status.
func Enter() {
	if inside() {
		return
	}
	err := fillCache()
	if err == nil {
		err = runInside()
	}
	exit, ok := errors.AsType[*exec.ExitError](err)
	if ok && err.Error() == exit.Error() {
		os.Exit(max(exit.ExitCode(), 1))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
	// A test binary may call os.Exit(0) here, because its tests have not started.
	os.Exit(0)
}

func runInside() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	name := "slipway-lab-" + strings.ToLower(rand.Text()[:8])

	// Only control groups would outlast the namespaces. cleanup.sh removes them once its stdin is closed, which also
	// happens if this process is killed.
	cleanup := script("cleanup", name)
	cleanup.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cleanupStdin, err := cleanup.StdinPipe()
	if err != nil {
		return err
	}
	if err := cleanup.Start(); err != nil {
		return err
	}
	defer func() {
		_ = cleanupStdin.Close()
		_ = cleanup.Wait()
	}()

	// Pdeathsig is sent when the thread that started the child exits, so this goroutine must keep its thread.
	runtime.LockOSThread()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	args := []string{
		"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-euc", source("enter"), "enter", self,
	}
	command := exec.CommandContext(ctx, "unshare", append(args, os.Args[1:]...)...)
	command.Env = append(os.Environ(), nameVariable+"="+name)
	command.Stdin = os.Stdin
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command.Run()
}
