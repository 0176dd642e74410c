// Package recordings reads workflow histories, and stores a selection of them that every later release must replay.
//
// Start with Recording. Features and Pick choose what make record keeps, and replay_test.go replays testdata.
package recordings

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	sdk "go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/slipway/slipway/workflows"
)

// Variable is the environment variable that names the directory in which tests save their histories for Pick.
const Variable = "SLIPWAY_RECORD"

// Recording is one run of a workflow.
type Recording struct {
	*workflow.WorkflowExecutionInfo
	History *history.History
}

// Read returns every run of every workflow.
func Read(ctx context.Context, c client.Client) (all []Recording, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000}
	for {
		list, err := c.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range list.GetExecutions() {
			events, err := readHistory(ctx, c, info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId())
			if err != nil {
				return nil, err
			}
			all = append(all, Recording{info, events})
		}
		request.NextPageToken = list.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return all, nil
		}
	}
}

// Events returns the events of a workflow's latest run, preceded by those of the runs that it continued from.
// Unlike Read, it does not depend on the visibility store, which lags.
func Events(ctx context.Context, c client.Client, workflowID string) ([]*history.HistoryEvent, error) {
	var all []*history.HistoryEvent
	runID := ""
	for {
		run, err := readHistory(ctx, c, workflowID, runID)
		if err != nil {
			return nil, err
		}
		all = append(run.GetEvents(), all...)
		runID = all[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
		if runID == "" {
			return all, nil
		}
	}
}

func readHistory(ctx context.Context, c client.Client, workflowID, runID string) (*history.History, error) {
	run := &history.History{}
	events := c.GetWorkflowHistory(ctx, workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		run.Events = append(run.Events, event)
	}
	return run, nil
}

// Replay runs the current workflow code against the history. The SDK modifies the history as it does so.
func (r Recording) Replay() error {
	// A busy machine must not look like a deadlock.
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	if err != nil {
		return err
	}
	workflows.Register(replayer)
	execution := sdk.Execution{ID: r.GetExecution().GetWorkflowId(), RunID: r.GetExecution().GetRunId()}
	options := worker.ReplayWorkflowHistoryOptions{OriginalExecution: execution}
	logger := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	return replayer.ReplayWorkflowHistoryWithOptions(logger, r.History, options)
}

// Of wraps a history in a Recording, and takes the workflow's type and IDs from its first event.
func Of(events *history.History) Recording {
	started := events.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
	execution := &common.WorkflowExecution{
		WorkflowId: started.GetWorkflowId(),
		RunId:      started.GetOriginalExecutionRunId(),
	}
	return Recording{&workflow.WorkflowExecutionInfo{Execution: execution, Type: started.GetWorkflowType()}, events}
}

// SaveIfRecording saves histories in the directory that Variable names, if it is set.
func SaveIfRecording(all []Recording) error {
	folder := os.Getenv(Variable)
	if folder == "" {
		return nil
	}
	for _, run := range all {
		if err := run.Save(folder); err != nil {
			return err
		}
	}
	return nil
}

// Save writes the history to a directory, in a file named after its workflow type, its status and its run ID.
func (r Recording) Save(folder string) error {
	encoded, err := protojson.Marshal(r.History)
	if err != nil {
		return err
	}
	runID := r.GetExecution().GetRunId()
	name := fmt.Sprintf("%s-%s-%s.json.gz", r.GetType().GetName(), r.status(), runID[strings.LastIndex(runID, "-")+1:])
	file, err := os.Create(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	packed := gzip.NewWriter(file)
	packed.Name = r.GetExecution().GetWorkflowId()
	packed.Comment = runID
	_, err = packed.Write(encoded)
	return errors.Join(err, packed.Close(), file.Close())
}

// Load reads a file that Save has written.
func Load(path string) (Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return Recording{}, err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return Recording{}, fmt.Errorf("%s: %w", path, err)
	}
	events, err := client.HistoryFromJSON(unpacked, client.HistoryJSONOptions{})
	if err != nil {
		return Recording{}, fmt.Errorf("%s: %w", path, err)
	}
	run := Of(events)
	run.Execution = &common.WorkflowExecution{WorkflowId: unpacked.Name, RunId: unpacked.Comment}
	return run, nil
}

// status returns how the run ended, or "running".
func (r Recording) status() string {
	events := r.History.GetEvents()
	last := events[len(events)-1]
	switch {
	case last.GetWorkflowExecutionCompletedEventAttributes() != nil:
		return "completed"
	case last.GetWorkflowExecutionFailedEventAttributes() != nil:
		return "failed"
	case last.GetWorkflowExecutionCanceledEventAttributes() != nil:
		return "canceled"
	case last.GetWorkflowExecutionContinuedAsNewEventAttributes() != nil:
		return "continued"
	case last.GetWorkflowExecutionTerminatedEventAttributes() != nil:
		return "terminated"
	case last.GetWorkflowExecutionTimedOutEventAttributes() != nil:
		return "timedout"
	}
	return "running"
}
