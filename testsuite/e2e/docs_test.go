package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// documented returns the first fenced block after a heading of a page in docs/.
func documented(t *testing.T, page, heading string) string {
	t.Helper()
	content, err := os.ReadFile("../../docs/" + page + ".md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)#+ " + heading + "\n.*?```\\w*\n(.*?)```").FindSubmatch(content)
	require.NotNil(t, block, heading)
	return string(block[1])
}

// shell runs commands as a reader would type them.
func (w *world) shell(script string) *process {
	w.t.Helper()
	return startProcess(w.t, w.with("PATH="+filepath.Dir(binary("slipway"))+":"+os.Getenv("PATH")).command("sh", "-ec", script))
}

// Commands that need a real project, or a cluster, are only parsed.
func TestEveryDocumentedCommandExists(t *testing.T) {
	w := newWorld(t)
	pages, err := filepath.Glob("../../docs/*/*.md")
	require.NoError(t, err)
	commands := map[string]string{}
	for _, page := range append(pages, "../../README.md") {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(content, -1) {
			for _, found := range regexp.MustCompile(`(?m)(?:^|&& |\$\(|\| )slipway ([^#>|&)\n]*)`).FindAllSubmatch(block[1], -1) {
				commands[strings.TrimSpace(string(found[1]))] = page
			}
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllSubmatch(content, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1])))
			assert.NoError(t, err, page)
		}
	}
	require.Greater(t, len(commands), 30)
	for command, page := range commands {
		words := strings.Fields(command)
		flags := len(words)
		if words[0] == "ssh" {
			flags = 1
		}
		help := w.ok(slices.Insert(slices.Clone(words), flags, "--help")...).stdout.String()
		assert.Contains(t, help, "slipway "+words[0], "%s in %s", command, page)
		if strings.Contains(help, "Available Commands:") && len(words) > 1 {
			assert.True(t, strings.HasPrefix(words[1], "-"), "%s in %s names no subcommand", command, page)
		}
	}
}

func TestGettingStarted(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.write("home/.ssh/id_ed25519", w.read("id"))
	w.serveEmbedded()
	w.shell(documented(t, "learn/getting-started", "Write a spec")).exits(0)
	w = w.with()
	w.dir = w.path("shop")
	w.write("cluster.yaml", strings.Replace(documented(t, "learn/getting-started", "Describe the servers"), "ssh: {", "ssh: {port: 2222, ", 1))
	w.shell(documented(t, "learn/getting-started", "Build it")).exits(0).says("web-1", "completed")
	assert.Len(t, cloudServers(t, api), 2)
	w.shell(documented(t, "learn/getting-started", "Change it")).exits(0)
	assert.Len(t, cloudServers(t, api), 3)
	w.shell(documented(t, "learn/getting-started", "Take it down")).exits(0)
	assert.Empty(t, cloudServers(t, api))
}
