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

// Lacks says why there can be no lab on this machine, or nothing.
func Lacks() string {
	if os.Geteuid() != 0 {
		return "the lab needs root"
	}
	for _, program := range []string{"debootstrap", "systemd-nspawn", "ip", "unshare", "nsenter", "mkfs.ext4", "micromamba", "go"} {
		if _, err := exec.LookPath(program); err != nil {
			return "the lab needs " + program + "; see docs/internals/lab.md"
		}
	}
	return ""
}

// Enter returns only inside the lab's namespaces. Outside, it fills the cache, runs the program again inside, and exits as that did.
func Enter() {
	if inside() {
		return
	}
	err := fillStock()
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
	// A test binary's os.Exit(0) is fine here: its tests have not begun.
	os.Exit(0)
}

func runInside() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	name := "slipway-lab-" + strings.ToLower(rand.Text()[:8])
	// Control groups are all that would outlast the namespaces. The sweeper removes them once its stdin closes, as it does when this process dies.
	sweeper := script("sweep", name)
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	leash, err := sweeper.StdinPipe()
	if err == nil {
		err = sweeper.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _ = leash.Close(), sweeper.Wait() }()

	// The signal of a parent's death comes when the thread ends that started the child.
	runtime.LockOSThread()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	args := []string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-euc", source("enter"), "enter", self}
	command := exec.CommandContext(ctx, "unshare", append(args, os.Args[1:]...)...)
	command.Env = append(os.Environ(), nameVariable+"="+name)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command.Run()
}
