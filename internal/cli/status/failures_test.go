package status

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/slipway/slipway/internal/store/entity"
)

func TestAFailingWorkflowIsListedOnceWithItsBestExplanation(t *testing.T) {
	var failed failedQueries
	require.NoError(t, failed.tolerate("healthy", nil))
	require.NoError(t, failed.tolerate("publisher", serviceerror.NewQueryFailed("no answer")))
	require.NoError(t, failed.tolerate("fleet", serviceerror.NewQueryFailed("no answer")))
	require.Error(t, failed.tolerate("cluster", errors.New("Temporal is down")))

	pending := entity.Failure{WorkflowID: "publisher", Count: 3, LastMessage: "index out of range"}
	expected := []entity.Failure{pending, {WorkflowID: "fleet", LastMessage: "no answer"}}
	assert.Equal(t, expected, failed.addUnexplained([]entity.Failure{pending}))
}
