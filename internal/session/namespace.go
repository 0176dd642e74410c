package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway/slipway/internal/protocol"
)

// EnsureSearchAttributes registers Slipway's search attributes on an external Temporal.
// Workflows would stall on their first task without them.
func (s *Session) EnsureSearchAttributes(ctx context.Context) error {
	if s.Embedded() {
		return nil
	}
	var refusal error
	// Temporal's caches take some seconds to learn of new attributes.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && refusal == nil; time.Sleep(500 * time.Millisecond) {
		missing, err := s.missingAttributes(ctx)
		if err != nil {
			return fmt.Errorf("reading namespace %s at %s: %w", s.Namespace(), s.Address(), err)
		}
		if len(missing) == 0 {
			return nil
		}
		_, refusal = s.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: s.Namespace(), SearchAttributes: missing})
		if _, raced := errors.AsType[*serviceerror.AlreadyExists](refusal); raced {
			refusal = nil
		}
	}
	return errors.Join(fmt.Errorf("namespace %s needs the Keyword search attributes %s; add them with: temporal operator search-attribute create",
		s.Namespace(), strings.Join(protocol.SearchAttributes(), ", ")), refusal)
}

// missingAttributes tries each in a query, which needs no operator's rights.
func (s *Session) missingAttributes(ctx context.Context) (map[string]enums.IndexedValueType, error) {
	missing := map[string]enums.IndexedValueType{}
	for _, name := range protocol.SearchAttributes() {
		_, err := s.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: name + " = 'x'"})
		if _, unknown := errors.AsType[*serviceerror.InvalidArgument](err); unknown {
			missing[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}
