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
	"github.com/slipway/slipway/testsuite/manual"
	"github.com/slipway/slipway/testsuite/peer"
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
func (w *workstation) shell(script string) *process {
	w.t.Helper()
	path := filepath.Dir(binary("slipway")) + ":" + os.Getenv("PATH")
	return startProcess(w.t, w.with("PATH="+path).command("sh", "-ec", script))
}

// Commands that need a real project, or a cluster, are only parsed.
func TestEveryDocumentedCommandExists(t *testing.T) {
	w := newWorkstation(t)
	pages, err := filepath.Glob("../../docs/*/*.md")
	require.NoError(t, err)
	shellBlock := regexp.MustCompile("(?s)```(?:sh|console)\n(.*?)```")
	slipwayCall := regexp.MustCompile(`(?m)(?:^|^\$ |&& |\$\(|\| )slipway ([^#>|&)\n]*)`)
	commands := map[string]string{}
	for _, page := range append(pages, "../../README.md") {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range shellBlock.FindAllSubmatch(content, -1) {
			for _, found := range slipwayCall.FindAllSubmatch(block[1], -1) {
				commands[strings.TrimSpace(string(found[1]))] = page
			}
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

// followPage carries out a page of the manual, as its reader would on the simulated cloud.
func (w *workstation) followPage(page string) {
	w.t.Helper()
	w.write("home/.ssh/id_ed25519", w.read("id"))
	manual.Follow(w.t, page, manual.Terminal{
		Run: func(script string) (string, int) {
			p := w.shell(script)
			peer.Await(w.t, script+" to exit", p.ended)
			return strings.ReplaceAll(p.output(), "tcp 2222", "tcp 22"), p.command.ProcessState.ExitCode()
		},
		// These are the two edits that the page on the simulated cloud asks for.
		EditFile: func(_, content string) string {
			return strings.NewReplacer("ssh: {", "ssh: {port: 2222, ", "{port: 22}", "{port: 2222}").Replace(content)
		},
	})
}

// The guides on Kubernetes need real machines, so package labtest follows those.
func TestTheManualsTutorialAndGuides(t *testing.T) {
	t.Parallel()
	for _, page := range []string{
		"learn/getting-started",
		"guides/deploy-and-roll-back",
		"guides/rotate-a-secret",
		"guides/recover-lost-state",
	} {
		t.Run(page, func(t *testing.T) {
			w, _, api := withCloud(t, hcloudsim.Options{})
			w.followPage("../../docs/" + page + ".md")
			assert.Empty(t, cloudServers(t, api), "the page ends by destroying its cluster")
		})
	}
}
