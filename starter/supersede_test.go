package starter

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

func TestExactlyTheRunCommandsCanWaitAndSupersede(t *testing.T) {
	var found []string
	for _, command := range allCommands(new(app).rootCommand()) {
		path := strings.Join(wordsOf(command), " ")
		if command.Flags().Lookup("wait") != nil && command.Flags().Lookup("supersede") != nil {
			found = append(found, path)
		}
		detach := command.Flags().Lookup("detach")
		if detach != nil && !detach.Hidden {
			assert.True(t, slices.Contains(runCommands(), path), "%s starts a run", path)
		}
	}
	assert.ElementsMatch(t, runCommands(), found)
	assert.ErrorAs(t, queueFlags{wait: true, supersede: true}.check(), new(usageError))
}

func TestNoRefreshIsTheSameWork(t *testing.T) {
	var hasty, replacing protocol.Request
	hasty.NoRefresh, replacing.Replace = true, []string{"a"}
	assert.True(t, sameWork(protocol.Request{}, hasty))
	assert.False(t, sameWork(replacing, hasty))
}

func TestOnlyWhatGoesOnFailingAfterACancelIsPersistent(t *testing.T) {
	seen := failureCounts{}
	isPersistent := func(failure entity.Failure) bool {
		_, persistent := seen.persistent([]entity.Failure{failure})
		return persistent
	}
	failed := func(times int) entity.Failure {
		return entity.Failure{WorkflowID: "run/shop/1", Activity: "TellServers", ActivityID: "7", Count: times}
	}
	assert.False(t, isPersistent(failed(100)), "the cancel may yet end it")
	assert.False(t, isPersistent(failed(100+triesAfterCancel-1)))
	assert.True(t, isPersistent(failed(100+triesAfterCancel)))
	assert.True(t, isPersistent(entity.Failure{WorkflowID: "server/shop/a", Count: 2}), "a workflow task")
}
