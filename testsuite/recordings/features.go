package recordings

import (
	"encoding/json"
	"strings"

	"go.temporal.io/api/history/v1"
)

// Features lists the behaviour that a history covers: each kind of event, each pair of an outcome and the command that
// followed it, and each activity with the operation that it ran in.
func (r Recording) Features() map[string]bool {
	features := map[string]bool{}
	workflowType := r.GetType().GetName()
	note := func(words ...string) { features[workflowType+": "+strings.Join(words, " ")] = true }
	activities := map[int64]string{}
	operation := ""
	previous := "start"
	for _, event := range r.History.GetEvents() {
		asked := operationOf(event)
		if asked != "" {
			operation = asked
			note("operation", operation)
		}
		if event.GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() != "" {
			previous = "continuation"
			note(previous)
		}
		scheduled := event.GetActivityTaskScheduledEventAttributes()
		if scheduled != nil {
			activities[event.GetEventId()] = scheduled.GetActivityType().GetName()
			note("operation", operation, "runs", activities[event.GetEventId()])
		}
		command := commandOf(event, activities)
		if command != "" {
			note(command)
			note(previous, "then", command)
		}
		outcome := outcomeOf(event, activities)
		if outcome != "" {
			note(outcome)
			previous = outcome
		}
	}
	note("operation", operation, "is", r.status())
	note("is", r.status())
	return features
}

// operationOf reads the operation from the input of a Run, or from a Server's assignment.
func operationOf(event *history.HistoryEvent) string {
	payloads := event.GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()
	if len(payloads) == 0 {
		payloads = event.GetWorkflowExecutionSignaledEventAttributes().GetInput().GetPayloads()
	}
	var input struct {
		Operation string
		Run       struct{ Operation string }
	}
	if len(payloads) == 0 || json.Unmarshal(payloads[0].GetData(), &input) != nil {
		return ""
	}
	return input.Operation + input.Run.Operation
}

// commandOf describes an event that results from a command of the workflow. It returns "" for other events.
func commandOf(event *history.HistoryEvent, activities map[int64]string) string {
	switch attributes := event.GetAttributes().(type) {
	case *history.HistoryEvent_ActivityTaskScheduledEventAttributes:
		return "activity " + activities[event.GetEventId()]
	case *history.HistoryEvent_ActivityTaskCancelRequestedEventAttributes:
		return "cancel of " + activities[attributes.ActivityTaskCancelRequestedEventAttributes.GetScheduledEventId()]
	case *history.HistoryEvent_StartChildWorkflowExecutionInitiatedEventAttributes:
		return "child " + attributes.StartChildWorkflowExecutionInitiatedEventAttributes.GetWorkflowType().GetName()
	case *history.HistoryEvent_TimerStartedEventAttributes,
		*history.HistoryEvent_TimerCanceledEventAttributes,
		*history.HistoryEvent_MarkerRecordedEventAttributes,
		*history.HistoryEvent_WorkflowExecutionContinuedAsNewEventAttributes:
		return event.GetEventType().String()
	}
	return ""
}

// outcomeOf describes an event that the workflow can wait for. It returns "" for other events.
func outcomeOf(event *history.HistoryEvent, activities map[int64]string) string {
	switch attributes := event.GetAttributes().(type) {
	case *history.HistoryEvent_ActivityTaskCompletedEventAttributes:
		return "result of " + activities[attributes.ActivityTaskCompletedEventAttributes.GetScheduledEventId()]
	case *history.HistoryEvent_ActivityTaskFailedEventAttributes:
		failed := attributes.ActivityTaskFailedEventAttributes
		errorType := failed.GetFailure().GetApplicationFailureInfo().GetType()
		return errorType + " from " + activities[failed.GetScheduledEventId()]
	case *history.HistoryEvent_WorkflowExecutionSignaledEventAttributes:
		return "signal " + attributes.WorkflowExecutionSignaledEventAttributes.GetSignalName()
	case *history.HistoryEvent_WorkflowExecutionUpdateAcceptedEventAttributes:
		request := attributes.WorkflowExecutionUpdateAcceptedEventAttributes.GetAcceptedRequest()
		return "update " + request.GetInput().GetName()
	case *history.HistoryEvent_ActivityTaskCanceledEventAttributes,
		*history.HistoryEvent_ActivityTaskTimedOutEventAttributes,
		*history.HistoryEvent_TimerFiredEventAttributes,
		*history.HistoryEvent_ChildWorkflowExecutionCompletedEventAttributes,
		*history.HistoryEvent_ChildWorkflowExecutionFailedEventAttributes,
		*history.HistoryEvent_SignalExternalWorkflowExecutionFailedEventAttributes,
		*history.HistoryEvent_WorkflowExecutionCancelRequestedEventAttributes:
		return event.GetEventType().String()
	}
	return ""
}
