package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recovered returns the workstation with a new state, which has read the hosts.
func (w *workstation) recovered(state string) *workstation {
	fresh := w.serveNewState(state)
	fresh.ok("state", "recover", "--yes")
	return fresh
}

func TestRecoveryKnowsWhatAHostWasGiven(t *testing.T) {
	w := withHost(t)
	w.serve()
	for _, task := range []string{"secret", "upload", "fact", "user"} {
		w.task(task, "")
		w.operations(task, "", "update")
	}
	w.task("token", `cat "$T/token" >"$SLIPWAY_OUTPUTS/value"`)
	w.operations("token", `cat "$T/token" >"$SLIPWAY_OUTPUTS/value"`, "update")
	w.write("tasks/fact/tier.tmpl", "{{ .Server.Labels.tier }}")
	for _, file := range []string{"password", "big", "trace/token"} {
		w.write(file, "the first "+file)
	}
	w.spec(`
servers: {a: {@HOST@, labels: {tier: gold}, tasks: [secret, upload, fact, token, user]}}
tasks:
  secret: {params: {password: {file: password}}}
  upload: {uploads: [{source: big, dest: "` + w.path("uploaded") + `"}]}
  user: {params: {token: {output: token.value}, size: small}}`)
	w.ok("apply", "--yes")

	second := w.recovered("second")
	assert.Empty(t, second.startedBy(0, "apply", "--yes"))
	second.ok("task", "update", "token")
	assert.Empty(t, second.startedBy(0, "apply", "--yes"), "the output has come back as it was")

	for _, file := range []string{"password", "big", "trace/token"} {
		w.write(file, "the second "+file)
	}
	w.edit("gold", "silver")
	third := w.recovered("third")
	third.start("plan", "--exit-code").exits(3).prints("update secret", "update upload", "update fact")
	assert.ElementsMatch(t, []string{
		"a/secret:update", "a/upload:update", "a/fact:update",
	}, third.startedBy(0, "apply", "--yes"))
	third.ok("task", "update", "token")
	assert.Equal(t, []string{"a/user:update"}, third.startedBy(0, "apply", "--yes"))

	// The host now looks like one that was installed without fingerprints.
	files, err := filepath.Glob(w.path("work/*/*/attempts/*/*/inputs"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		require.NoError(t, os.Remove(file))
	}
	fourth := w.serveNewState("fourth")
	fourth.ok("state", "recover", "--yes").prints("are unknown, and taken to be the spec's")
	assert.Empty(t, fourth.startedBy(0, "apply", "--yes"))

	w.edit("small", "large")
	fourth.fails("apply", "--yes").prints("run slipway task update token --server a, then slipway apply")
	fourth.ok("task", "update", "token", "--server", "a")
	assert.Equal(t, []string{"a/user:update"}, fourth.startedBy(0, "apply", "--yes"))
}
