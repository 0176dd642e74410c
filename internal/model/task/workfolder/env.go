package workfolder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
)

// envFile is sourced with the work folder as $1. With "health" or "rollback" as $2 it runs that, and otherwise the
// parts' scripts. The values travel in this file because every user of the host can read a command line.
func (f *Folder) envFile() string {
	var env strings.Builder
	export := func(name, value string) { fmt.Fprintf(&env, "export %s=%s\n", name, text.ShellQuote(value)) }
	exportPath := func(name, file string) { fmt.Fprintf(&env, "export %s=\"$1/%s\"\n", name, file) }

	export("SLIPWAY_CLUSTER", f.attempt.Cluster)
	export("SLIPWAY_SERVER", f.attempt.Server)
	export("SLIPWAY_TASK", f.attempt.TaskName)
	export("SLIPWAY_OP", string(f.attempt.Op))
	export("SLIPWAY_PROFILE", f.attempt.Task.Profile)
	export("SLIPWAY_ROLE", f.role)
	export("SLIPWAY_PUBLIC_IP", f.attempt.PublicIP)
	export("SLIPWAY_PRIVATE_IP", f.attempt.PrivateIP)
	for _, param := range f.params {
		export("PARAM_"+strings.ToUpper(param.Name), param.Value)
	}
	exportPath("SLIPWAY_OUTPUTS", "outputs")
	exportPath("SLIPWAY_SECRET_OUTPUTS", "secret-outputs")
	exportPath("SLIPWAY_NO_REBOOT", "no-reboot")
	exportPath("SLIPWAY_NODE_CONFIG", "node-config.json")

	f.writeGuardCommands(&env)

	// The last script replaces the shell. Each earlier one runs in a subshell, and its failure ends the attempt.
	for i, command := range f.commands {
		if i < len(f.commands)-1 {
			command = "(" + command + ") || exit"
		}
		env.WriteString(command + "\n")
	}
	return env.String()
}

// writeGuardCommands adds the health check, which runs in the last part's folder, and the rollbacks, which run in the
// reverse order of the parts.
func (f *Folder) writeGuardCommands(env *strings.Builder) {
	guard := f.attempt.Guard()
	if guard.IsZero() {
		return
	}

	env.WriteString("case $2 in\n")
	fmt.Fprintf(env, "health) %s; exit;;\n", execIn(f.lastPartDir(), quoteAll(guard.HealthCheck)))
	env.WriteString("rollback)\n")
	for _, command := range slices.Backward(f.rollbacks) {
		fmt.Fprintf(env, "(%s) || exit\n", command)
	}
	env.WriteString("exit;;\nesac\n")
}

func (f *Folder) lastPartDir() string { return PartDir(len(f.commands)) }
