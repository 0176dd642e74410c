// Package op names the operations on a task. Each operation runs the script of its name, such as install.sh.
package op

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// Op is an operation on a task.
type Op string

// The operations that a user can ask for.
const (
	Install   Op = "install"
	Reinstall Op = "reinstall"
	Update    Op = "update"
	Restart   Op = "restart"
	Config    Op = "config"
	Scripts   Op = "scripts"
	Delete    Op = "delete"
)

// Probe asks whether a task is ready. It has a script like the other operations, but the ledger does not record it
// as an attempt, and a user cannot ask for it by name.
const Probe Op = "probe"

// Names lists the operations that a user can ask for.
func Names() []string {
	return []string{"install", "reinstall", "update", "restart", "config", "scripts", "delete"}
}

// Parse reads the name of an operation in upper or lower case. It accepts reset as another name for reinstall.
func Parse(name string) (Op, error) {
	name = strings.ToLower(name)
	if name == "reset" {
		return Reinstall, nil
	}
	if !slices.Contains(Names(), name) {
		return "", fmt.Errorf("%q is not an operation%s", name, text.Suggest(name, Names()))
	}
	return Op(name), nil
}

// Script returns the name of the file that the operation runs.
func (o Op) Script() string { return string(o) + ".sh" }

// Uninstalls reports whether the task is not installed after the operation. Such an operation needs no script:
// without one, it only removes the task's record and its completion marker.
func (o Op) Uninstalls() bool { return o == Reinstall || o == Delete }

// IsInstallOrUpdate reports whether success brings the host up to date with the task's files, parameters and uploads.
func (o Op) IsInstallOrUpdate() bool { return o == Install || o == Update }
