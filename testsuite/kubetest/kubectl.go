package kubetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// Kubectl runs the real kubectl in the namespace, and fails the test if kubectl fails. In its input and its arguments,
// @NS@ stands for the namespace.
func (n *Namespace) Kubectl(input string, args ...string) {
	n.t.Helper()
	kubeconfig := filepath.Join(n.t.TempDir(), "kubeconfig")
	require.NoError(n.t, os.WriteFile(kubeconfig, []byte(n.Kubeconfig(n.Address, n.AdminToken)), 0o600))

	// The namespaces share a cache, since the discovery of the API is most of what kubectl does.
	flags := []string{"--kubeconfig", kubeconfig, "--namespace", n.Name, "--cache-dir", filepath.Join(n.dir, "kubectl")}
	command := exec.CommandContext(n.t.Context(), peer.Find(n.t, "kubectl"), flags...)
	for _, arg := range args {
		command.Args = append(command.Args, strings.ReplaceAll(arg, "@NS@", n.Name))
	}
	// Without a first line, kubectl would read YAML that starts with a brace as JSON.
	command.Stdin = strings.NewReader("# Objects.\n" + strings.ReplaceAll(input, "@NS@", n.Name))
	output, err := command.CombinedOutput()
	require.NoError(n.t, err, "kubectl %s: %s", args, output)
}
