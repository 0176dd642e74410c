package manual

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseFindsFilesAndCommands(t *testing.T) {
	page := "```sh\nnot a step\n```\n" +
		"```yaml file=cluster.yaml\nname: shop\n```\n" +
		"```console exit=1\n$ cd shop\n$ slipway apply\n...\n\n  it has failed\n```\n"

	assert.Equal(t, []step{
		{path: "cluster.yaml", content: "name: shop\n"},
		{command: "cd shop"},
		{command: "slipway apply", output: []string{"it has failed"}, status: 1},
	}, parse(page))
}

func TestOnlyWhatVariesBetweenRunsMayDiffer(t *testing.T) {
	for _, c := range []struct {
		documented string
		printed    string
		matches    bool
	}{
		{"web-1  192.0.2.1  took 1.5s", "web-1 127.0.0.9 took 1m3s", true},
		{"server (ID 4711) at 2026-01-02 03:04:05", "server (ID 8) at 2027-10-11 12:13:14", true},
		{"web-1 ... failed", "web-1 has just failed", true},
		{"web-1 has failed", "web-2 has failed", false},
		{"version 1.1.0", "version 2.0.0", false},
		{"2 tasks completed", "3 tasks completed", false},
		{"completed", "not completed", false},
	} {
		missing := missingLines([]string{c.documented}, c.printed)
		assert.Equal(t, c.matches, len(missing) == 0, "%q and %q", c.documented, c.printed)
	}
}

func TestALineThatIsShownTwiceMustBePrintedTwice(t *testing.T) {
	assert.Equal(t, []string{"1.1.0"}, missingLines([]string{"1.1.0", "1.1.0"}, "1.1.0\n2.0.0\n"))
}
