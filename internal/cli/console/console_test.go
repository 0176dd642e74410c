package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cli/console"
	"github.com/slipway/slipway/internal/cli/console/consoletest"
)

func TestJSONChangesTheResultAndDropsHints(t *testing.T) {
	notice := console.Notice{Cluster: "shop", Message: "a < b"}

	forPeople := consoletest.New(t)
	require.NoError(t, forPeople.Print(notice))
	forPeople.Hint("slipway apply")
	assert.Equal(t, "a < b\n", forPeople.StdoutText())
	assert.Equal(t, "Next: slipway apply\n", forPeople.StderrText())

	forScripts := consoletest.New(t)
	forScripts.JSON = true
	require.NoError(t, forScripts.Print(notice))
	forScripts.Hint("slipway apply")
	assert.Equal(t, "{\n  \"cluster\": \"shop\",\n  \"message\": \"a < b\"\n}\n", forScripts.StdoutText())
	assert.Empty(t, forScripts.StderrText())
}

func TestWithoutATerminalOnlyYesAgrees(t *testing.T) {
	c := consoletest.New(t)
	assert.ErrorContains(t, c.Confirm(t.Context(), "Go ahead?"), "add --yes")
	c.Yes = true
	assert.NoError(t, c.Confirm(t.Context(), "Go ahead?"))
}
