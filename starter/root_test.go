package starter

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cli/console/consoletest"
	"github.com/slipway/slipway/internal/cli/exit"
)

func TestAnErrorDecidesTheExitStatusAndTheMessage(t *testing.T) {
	for name, test := range map[string]struct {
		err    error
		status int
		stderr string
	}{
		"none":             {err: nil, status: 0},
		"a failure":        {err: errors.New("broken"), status: 1, stderr: "slipway: broken\n"},
		"a usage error":    {err: exit.Usagef("no such flag"), status: 2, stderr: "slipway: no such flag\n"},
		"reported already": {err: exit.With(exit.Changes), status: 3},
		"an interrupt":     {err: fmt.Errorf("waiting: %w", context.Canceled), status: 1, stderr: "slipway: interrupted\n"},
	} {
		t.Run(name, func(t *testing.T) {
			c := consoletest.New(t)
			assert.Equal(t, test.status, reportError(c.Console, test.err))
			assert.Equal(t, test.stderr, c.StderrText())
			assert.Empty(t, c.StdoutText())
		})
	}
}

func TestWithJSONAnErrorAlsoGoesToStdout(t *testing.T) {
	c := consoletest.New(t)
	c.JSON = true
	reportError(c.Console, errors.New("broken"))
	assert.JSONEq(t, `{"error": "broken"}`, c.StdoutText())
}

func TestASpecFileGivenAsAnArgumentPointsToTheFlag(t *testing.T) {
	for want, args := range map[string][]string{
		`unexpected argument "cluster.yaml"; to name a spec file, put -f before it`: {"apply", "cluster.yaml"},
		`unexpected argument "b.yml"`: {"validate", "-f", "a.yaml", "b.yml"},
		`unknown command "web"`:       {"validate", "-f", "a.yaml", "web"},
	} {
		root := newRootCommand(newApp())
		root.SetArgs(args)
		err := root.Execute()
		require.Error(t, err)
		assert.ErrorContains(t, explainSpecArgument(err, args), want)
	}
}
