package render

import (
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// describeEvent returns the line for a ledger event, such as "app: update failed: exit status 1".
func describeEvent(event ledger.Event) string {
	if event.Kind == ledger.EventServer {
		return event.Detail
	}

	summary := event.Task + ": " + event.Kind
	if event.Operation != "" && event.Operation != op.Install {
		summary = fmt.Sprintf("%s: %s %s", event.Task, event.Operation, event.Kind)
	}

	// The detail of a completed event is stored text. It either continues the sentence, as "in 3s" and "in image base"
	// do, or gives the reason why no script had to run.
	isCompleted := event.Kind == string(ledger.Completed)
	continuesSentence := event.Kind == ledger.EventCorrected || (isCompleted && strings.HasPrefix(event.Detail, "in "))
	switch {
	case event.Kind == ledger.EventStarted && event.Attempt > 1:
		return fmt.Sprintf("%s (attempt %d)", summary, event.Attempt)
	case event.Detail == "":
		return summary
	case continuesSentence:
		return summary + " " + event.Detail
	case isCompleted:
		return fmt.Sprintf("%s earlier (%s)", summary, event.Detail)
	default:
		return summary + ": " + event.Detail
	}
}
