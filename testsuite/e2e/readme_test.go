package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/sshd"
)

const readme = "../../README.md"

// writeReadmeSpec writes the README's spec as it is, and the tasks that it names.
func (w *workstation) writeReadmeSpec() {
	content, err := os.ReadFile(readme)
	require.NoError(w.t, err)
	spec := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(content)[1]
	w.write("cluster.yaml", string(spec))
	w.tasks("os")
	w.task("database", `echo "postgres://shop:$PARAM_PASSWORD@db/shop" >"$SLIPWAY_SECRET_OUTPUTS/dsn"`)
	w.task("app", `echo "$PARAM_VERSION" >"$T/$SLIPWAY_SERVER"; [ "$PARAM_VERSION" != 2.0.0 ]`)
}

// newExistingHost starts an sshd, and returns the keys that make it a server of a spec.
func (w *workstation) newExistingHost() string {
	s := sshd.Start(w.t, w.publicKey)
	return fmt.Sprintf("address: %s, ssh: {user: %s, port: %d, work_dir: %q}", s.IP, s.User, s.Port, w.path("work"))
}

func TestTheReadmeShowsRealOutput(t *testing.T) {
	w, _, _ := withCloud(t, hcloudsim.Options{})
	w = w.with("DB_PASSWORD=a-database-password")
	w.writeReadmeSpec()
	w.edit(
		"ssh: {key", "ssh: {port: 2222, key",
		"{port: 22}", "{port: 2222}",
		"address: 192.0.2.10", w.newExistingHost(),
	)
	require.NotContains(t, w.read("cluster.yaml"), "192.0.2.")
	w.followPage(readme)
}

// readmeExample writes the README's spec, with a real sshd in place of each of its four servers.
func (w *workstation) readmeExample() {
	w.writeReadmeSpec()
	servers := "servers:\n"
	for i := 1; i <= 3; i++ {
		servers += fmt.Sprintf("  web-%d: {pool: web, %s}\n", i, w.newExistingHost())
	}
	w.edit(
		"~/.ssh/id_ed25519", "id",
		"count: 3, type: cx23, image: debian-12, ", "",
		"address: 192.0.2.10", w.newExistingHost(),
		"servers:\n", servers,
	)
	require.NotContains(w.t, w.read("cluster.yaml"), "192.0.2.")
}

func TestTheReadmesExampleSurvivesABrokenRelease(t *testing.T) {
	w := newWorkstation(t).with("DB_PASSWORD=a-database-password")
	w.serve()
	w.readmeExample()
	deployed := func() []string {
		return sorted(strings.Fields(w.read("trace/web-1") + w.read("trace/web-2") + w.read("trace/web-3"))...)
	}
	w.ok("apply", "--yes")
	w.edit("1.0.0", "1.1.0")
	w.start("plan", "--exit-code").exits(3)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"1.1.0", "1.1.0", "1.1.0"}, deployed())

	w.edit("1.1.0", "2.0.0")
	failed := w.startedBy(1, "apply", "--yes")
	assert.Equal(t, failed, w.startedBy(1, "apply", "--yes"), "a retry goes to the same server, and no further")
	assert.Equal(t, []string{"1.1.0", "1.1.0", "2.0.0"}, deployed())

	w.edit("2.0.0", "1.1.0")
	w.start("plan", "--exit-code").exits(3)
	assert.Equal(t, failed, w.startedBy(0, "apply", "--yes"))
	assert.Equal(t, []string{"1.1.0", "1.1.0", "1.1.0"}, deployed())
	w.ok("plan", "--exit-code")
	w.ok("sync", "--exit-code")
}
