// Package recordings reads workflows' histories, and keeps some for every later release to replay.
package recordings

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/slipway/slipway/internal/digest"
)

// Variable names the folder to keep histories in.
const Variable = "SLIPWAY_RECORD"

// Recording is one run of a workflow.
type Recording struct {
	*workflow.WorkflowExecutionInfo
	History *history.History
}

// Read returns every run of every workflow.
func Read(ctx context.Context, c client.Client) (all []Recording, err error) {
	for request := (&workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000}); ; {
		list, err := c.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range list.GetExecutions() {
			run := Recording{info, &history.History{}}
			events := c.GetWorkflowHistory(ctx, info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
			for events.HasNext() {
				event, err := events.Next()
				if err != nil {
					return nil, err
				}
				run.History.Events = append(run.History.Events, event)
			}
			all = append(all, run)
		}
		if request.NextPageToken = list.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return all, nil
		}
	}
}

// KeepIfAsked writes, for each type and status, the history that uses the most different activities. Files that exist stay.
func KeepIfAsked(all []Recording) error {
	folder := os.Getenv(Variable)
	if folder == "" {
		return nil
	}
	best := map[string]Recording{}
	for _, run := range all {
		kind := run.GetType().GetName() + "-" + strings.ToLower(run.GetStatus().String())
		if known, has := best[kind]; len(run.History.GetEvents()) < 1500 && (!has || len(run.activities()) > len(known.activities())) {
			best[kind] = run
		}
	}
	for kind, run := range best {
		// Histories with the same activities take much the same path, and one of them is enough.
		path := filepath.Join(folder, fmt.Sprintf("%s-%.8s.json.gz", kind, digest.Of([]byte(strings.Join(run.activities(), " ")))))
		if err := run.write(path); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func (r Recording) activities() (names []string) {
	for _, event := range r.History.GetEvents() {
		if name := event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName(); name != "" {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (r Recording) write(path string) error {
	encoded, err := protojson.Marshal(r.History)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	packed := gzip.NewWriter(file)
	packed.Name, packed.Comment = r.GetExecution().GetWorkflowId(), r.GetExecution().GetRunId()
	_, err = packed.Write(encoded)
	return errors.Join(err, packed.Close(), file.Close())
}
