// Package op names the operations on a task. Each runs the script of its name.
package op

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// Op is an operation.
type Op string

// The operations.
const (
	Install   Op = "install"
	Reinstall Op = "reinstall"
	Update    Op = "update"
	Restart   Op = "restart"
	Config    Op = "config"
	Scripts   Op = "scripts"
	Delete    Op = "delete"
)

// Names lists the operations.
func Names() []string {
	return []string{"install", "reinstall", "update", "restart", "config", "scripts", "delete"}
}

// Parse reads an operation in any case, and takes reset for reinstall.
func Parse(name string) (Op, error) {
	name = strings.ToLower(name)
	switch {
	case name == "reset":
		return Reinstall, nil
	case slices.Contains(Names(), name):
		return Op(name), nil
	}
	return "", fmt.Errorf("%q is not an operation%s", name, text.Suggest(name, Names()))
}

// Script is the file that the operation runs.
func (o Op) Script() string { return string(o) + ".sh" }

// Uninstalls reports whether the task is no longer installed afterwards. Such an operation needs no script.
func (o Op) Uninstalls() bool { return o == Reinstall || o == Delete }

// IsInstallOrUpdate reports whether success brings the host up to the task's files, parameters and uploads.
func (o Op) IsInstallOrUpdate() bool { return o == Install || o == Update }
