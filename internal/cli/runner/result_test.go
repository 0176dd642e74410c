package runner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cli/console/consoletest"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func TestAFailedRunsErrorIsOnStderrOnce(t *testing.T) {
	for name, isOneStream := range map[string]bool{"2>&1": true, "stdout goes elsewhere": false} {
		t.Run(name, func(t *testing.T) {
			c := consoletest.New(t)
			if isOneStream {
				c.Stdout = c.Stderr
			}
			var result render.Result
			result.State = cluster.Failed
			result.Error = "1 task left outdated"

			require.NoError(t, c.Print(result))
			err := Runner{Console: c.Console}.conclude(protocol.Request{Operation: cluster.Apply}, result)
			assert.Equal(t, exit.With(exit.Failed), err)
			assert.Equal(t, 1, strings.Count(c.StderrText(), result.Error))
		})
	}
}
