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
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/slipway/slipway/internal/protocol"
)

// EnsureSearchAttributes registers Slipway's search attributes on an external Temporal.
// Workflows would stall on their first task without them.
func (s *Session) EnsureSearchAttributes(ctx context.Context) error {
	if s.IsEmbedded() {
		return nil
	}
	var refusal error
	// Temporal's caches take some seconds to learn of new attributes.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && refusal == nil; time.Sleep(500 * time.Millisecond) {
		missing, err := s.missingAttributes(ctx)
		if err != nil {
			return fmt.Errorf("reading namespace %s at %s: %w; if it does not exist yet, run slipway server setup", s.Namespace(), s.Address(), err)
		}
		if len(missing) == 0 {
			return nil
		}
		_, refusal = s.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: s.Namespace(), SearchAttributes: missing})
		_, raced := errors.AsType[*serviceerror.AlreadyExists](refusal)
		if raced {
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
		_, unknown := errors.AsType[*serviceerror.InvalidArgument](err)
		if unknown {
			missing[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// EnsureNamespace makes the session's namespace on an external Temporal, and reports whether it had to.
func (s *Session) EnsureNamespace(ctx context.Context, retention time.Duration) (made bool, err error) {
	_, err = s.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: s.Namespace()})
	_, missing := errors.AsType[*serviceerror.NamespaceNotFound](err)
	if !missing {
		return false, err
	}
	_, err = s.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace: s.Namespace(), Description: "Slipway's clusters", WorkflowExecutionRetentionPeriod: durationpb.New(retention),
	})
	_, raced := errors.AsType[*serviceerror.NamespaceAlreadyExists](err)
	if err != nil && !raced {
		return false, fmt.Errorf("making namespace %s at %s: %w", s.Namespace(), s.Address(), err)
	}
	// Temporal's caches take some seconds to learn of it.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(250 * time.Millisecond) {
		_, err = s.missingAttributes(ctx)
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return true, err
		}
	}
}
