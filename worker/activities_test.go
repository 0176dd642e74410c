package worker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/source"
)

// recordingWorker records the names of the activities that are registered with it.
type recordingWorker struct {
	sdk.ActivityRegistry
	names []string
}

func (w *recordingWorker) RegisterActivityWithOptions(_ any, options activity.RegisterOptions) {
	w.names = append(w.names, options.Name)
}

func activitiesOn(queue string) []string {
	var w recordingWorker
	newActivitySet(nil, Options{}).register(registry.Queue{Name: queue, Worker: &w})
	return w.names
}

func TestEveryActivityIsRegisteredOnceOnTheQueueOfItsDefinition(t *testing.T) {
	product := source.Parse(t)
	for queue, definitionType := range map[string]string{
		protocol.MainQueue:     "MainActivity",
		protocol.ChangesQueue:  "ChangeActivity",
		protocol.ScheduleQueue: "ScheduleActivity",
	} {
		assert.ElementsMatch(t, product.OfType(t, definitionType), activitiesOn(queue), queue)
	}
}

// Read-only commands serve the main queue, so this would catch a definition that is given the wrong type.
func TestTheMainQueueServesNoActivityThatChangesSomething(t *testing.T) {
	onMainQueue := activitiesOn(protocol.MainQueue)
	onChangesQueue := activitiesOn(protocol.ChangesQueue)
	for _, name := range []string{
		protocol.ApplyManifests.Name(),
		protocol.InstallRelease.Name(),
		protocol.RemoveDropped.Name(),
		protocol.Heal.Name(),
		protocol.DrainNode.Name(),
		protocol.DeleteNode.Name(),
		protocol.DeleteServices.Name(),
		protocol.ApplyStep.Name(),
		protocol.ResizeServer.Name(),
		protocol.RebootHost.Name(),
		protocol.RestoreEtcd.Name(),
		protocol.ReconcileRecord.Name(),
	} {
		assert.Contains(t, onChangesQueue, name)
		assert.NotContains(t, onMainQueue, name)
	}
}
