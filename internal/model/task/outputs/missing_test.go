package outputs

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

func TestTheAdviceForALostOutputPutsTheSafeWayFirst(t *testing.T) {
	const (
		problem   = "this state lacks the output dsn of db on a, whose install it has not seen; "
		update    = "run slipway task update db --server a, then slipway apply"
		reinstall = ". The other way, slipway task reinstall, runs install.sh again and can destroy data"
	)
	missing := Missing{Name: "dsn", Producer: ledger.Entry{Task: "db", State: ledger.Completed}}
	assert.Equal(t, problem+"add an update.sh that writes the output, "+update+reinstall, missing.Explain("a"))

	missing.HasUpdateScript = true
	assert.Equal(t, problem+update, missing.Explain("a"))
	assert.Contains(t, missing.Explain("a", "b"), "slipway task update db --server NAME for each")

	missing.Producer.Last = ledger.Attempt{Operation: op.Update, State: ledger.Completed}
	assert.Equal(t, problem+"have its update.sh write the output, "+update+reinstall, missing.Explain("a"))
}
