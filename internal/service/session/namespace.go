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
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/protocol"
)

// Temporal's caches take some seconds to learn of a new namespace or search attribute.
const (
	propagationTimeout      = time.Minute
	propagationPollInterval = 250 * time.Millisecond
	addAttributesInterval   = 500 * time.Millisecond
)

// EnsureNamespace creates the session's namespace on an external Temporal, and waits until it can be used. It reports
// whether the namespace was missing.
func (s *Session) EnsureNamespace(ctx context.Context, retention time.Duration) (bool, error) {
	service := s.WorkflowService()
	_, err := service.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: s.Namespace()})
	_, isMissing := errors.AsType[*serviceerror.NamespaceNotFound](err)
	if !isMissing {
		return false, err
	}

	_, err = service.RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace:                        s.Namespace(),
		Description:                      "Slipway's clusters",
		WorkflowExecutionRetentionPeriod: durationpb.New(retention),
	})
	_, createdByAnother := errors.AsType[*serviceerror.NamespaceAlreadyExists](err)
	if err != nil && !createdByAnother {
		return false, fmt.Errorf("creating namespace %s at %s: %w", s.Namespace(), s.Address(), err)
	}

	// Any visibility query proves that the namespace is usable. The last one's error says more than a timeout would.
	var queryErr error
	isUsable := func(context.Context) (bool, error) {
		_, queryErr = s.missingSearchAttributes(ctx)
		return queryErr == nil, nil
	}
	_ = wait.PollUntilContextTimeout(ctx, propagationPollInterval, propagationTimeout, true, isUsable)
	return true, queryErr
}

// EnsureSearchAttributes registers Slipway's search attributes on an external Temporal, and waits until they can be
// used. Without them, workflows would fail their first workflow task for ever. The embedded server has them already.
func (s *Session) EnsureSearchAttributes(ctx context.Context) error {
	if s.IsEmbedded() {
		return nil
	}

	var queryErr, addErr error
	addIfMissing := func(context.Context) (bool, error) {
		var missing map[string]enums.IndexedValueType
		missing, queryErr = s.missingSearchAttributes(ctx)
		if queryErr != nil || len(missing) == 0 {
			return true, queryErr
		}
		addErr = s.addSearchAttributes(ctx, missing)
		return false, addErr
	}
	err := wait.PollUntilContextTimeout(ctx, addAttributesInterval, propagationTimeout, true, addIfMissing)

	switch {
	case err == nil:
		return nil
	case queryErr != nil:
		return fmt.Errorf("reading namespace %s at %s: %w; if it does not exist yet, run slipway server setup",
			s.Namespace(), s.Address(), queryErr)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	advice := fmt.Errorf(
		"namespace %s needs the Keyword search attributes %s; add them with: temporal operator search-attribute create",
		s.Namespace(), strings.Join(protocol.SearchAttributes(), ", "))
	return errors.Join(advice, addErr)
}

// missingSearchAttributes tries each attribute in a query. Unlike listing them, that needs no operator's permissions.
func (s *Session) missingSearchAttributes(ctx context.Context) (map[string]enums.IndexedValueType, error) {
	missing := map[string]enums.IndexedValueType{}
	for _, name := range protocol.SearchAttributes() {
		_, err := s.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: name + " = 'x'"})
		_, isUnknown := errors.AsType[*serviceerror.InvalidArgument](err)
		if isUnknown {
			missing[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func (s *Session) addSearchAttributes(ctx context.Context, attributes map[string]enums.IndexedValueType) error {
	_, err := s.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
		Namespace:        s.Namespace(),
		SearchAttributes: attributes,
	})
	// Another worker has added them, or this one has and the caches do not show them yet.
	_, alreadyExist := errors.AsType[*serviceerror.AlreadyExists](err)
	if alreadyExist {
		return nil
	}
	return err
}
