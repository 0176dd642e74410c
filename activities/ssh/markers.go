package ssh

import (
	"context"
	"strings"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/workfolder"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// manualAttemptID stands for the attempt in a completion marker that no script has earned.
const manualAttemptID = "set-by-hand"

// WorkDirState is what a host has in a server's work directory, and the keys that were presented at login.
type WorkDirState struct {
	ledger.HostMarkers
	// Owner is the UID of the cluster that has claimed the directory.
	Owner     string
	StateMark ownership.Mark
	HostKey   hostkey.Key
	// BastionKeys is in the order of Hop.Bastions.
	BastionKeys []hostkey.Key

	// inputsByMarker is not exported, because a fingerprint must be hashed with a key before it leaves the activity.
	inputsByMarker map[string]attemptInputs
}

// attemptInputs is what the attempt that a completion marker names was given.
type attemptInputs struct {
	attemptID string
	inputs.Record
}

func readWorkDir(ctx context.Context, sh shell.Shell, target sshtarget.Target) (WorkDirState, error) {
	response, err := sh.Run(ctx, target, shell.Call{Script: script("read_markers.sh"), WithWorkDir: true, ReadOnly: true})
	if err != nil {
		return WorkDirState{}, err
	}

	// The status is "free", or "claimed OWNER [MARK]".
	state := WorkDirState{
		HostMarkers:    ledger.HostMarkers{Claimed: response.Status.Kind() == "claimed"},
		Owner:          response.Status.Word(1),
		StateMark:      ownership.Mark(response.Status.Word(2)),
		HostKey:        response.HostKey,
		BastionKeys:    response.BastionKeys,
		inputsByMarker: map[string]attemptInputs{},
	}

	// A directory that does not exist has no list. Any other list ends with a dot.
	list, isComplete := strings.CutSuffix(string(response.Payload), ".\n")
	if !isComplete && (state.Claimed || list != "") {
		return state, failure.Unreachable.Errorf("the list of markers was cut short")
	}
	for line := range strings.Lines(list) {
		state.addLine(strings.Fields(line))
	}
	return state, nil
}

// addLine takes one line of read_markers.sh, which has one of these forms:
//
//	TASK                       the task has a folder of attempts
//	TASK v1 ATTEMPT CONTENT    its completion marker
//	/ TASK ATTEMPT RECORD...   the inputs of the attempt that the marker names
func (s *WorkDirState) addLine(words []string) {
	switch {
	case len(words) > 1 && words[0] == "/":
		s.addInputs(words[1], words[2:])
	case len(words) == 4 && words[1] == "v1":
		s.Tasks = append(s.Tasks, ledger.Marker{Task: words[0], Content: digest.Digest(words[3])})
	case len(words) > 0:
		// A marker in any other format proves only that its task has started.
		s.Tasks = append(s.Tasks, ledger.Marker{Task: words[0]})
	}
}

// addInputs takes an attempt's ID, followed by its record. It ignores a record that is damaged.
func (s *WorkDirState) addInputs(task string, words []string) {
	if len(words) == 0 {
		return
	}
	record, isValid := inputs.ParseRecord(words[1:])
	if isValid {
		s.inputsByMarker[task] = attemptInputs{attemptID: words[0], Record: record}
		s.Inputs = append(s.Inputs, ledger.MarkerInputs{Task: task, AttemptID: words[0]})
	}
}

// markersForRecovery returns the markers with the inputs and the facts of each task whose version is known.
func (s *WorkDirState) markersForRecovery(key string) ledger.HostMarkers {
	markers := s.HostMarkers
	markers.Inputs = nil
	for _, marker := range s.Tasks {
		given, hasInputs := s.inputsByMarker[marker.Task]
		hasVersion := marker.Content != "" && marker.Content != ledger.IncompleteContent
		if hasInputs && hasVersion {
			markers.Inputs = append(markers.Inputs, ledger.MarkerInputs{
				Task:      marker.Task,
				AttemptID: given.attemptID,
				Inputs:    given.Fingerprint.Recovered(key),
				Facts:     given.Facts,
			})
		}
	}
	return markers
}

// writeMarkers writes the tasks' completion markers, and removes those of the tasks that have no content.
func writeMarkers(ctx context.Context, sh shell.Shell, request protocol.WriteMarkersRequest) error {
	var args []string
	for i, task := range request.Tasks {
		line := ""
		if request.Content[i] != "" {
			line = workfolder.MarkerLine(manualAttemptID, request.Content[i])
		}
		args = append(args, task, line)
	}
	_, err := sh.Run(ctx, request.Target, shell.Call{Script: script("write_markers.sh"), WithWorkDir: true, Args: args})
	return err
}
