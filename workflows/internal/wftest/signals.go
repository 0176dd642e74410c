package wftest

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"
)

// StubSignal gives receive every signal of this name that the workflow sends to workflowID, and confirms it at once.
//
// The test environment's own mock answers from a goroutine. On a busy machine, its confirmation can arrive after any
// number of later activities. An environment can have only one such stub.
func StubSignal[T any](env *testsuite.TestWorkflowEnvironment, workflowID, name string, receive func(T)) {
	stub := &signalStub[T]{workflowID: workflowID, name: name, receive: receive}
	env.SetWorkerOptions(workerOptions(stub))
}

type signalStub[T any] struct {
	interceptor.WorkerInterceptorBase
	workflowID string
	name       string
	receive    func(T)
}

func (s *signalStub[T]) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	inbound := &signalStubInbound[T]{stub: s}
	inbound.Next = next
	return inbound
}

type signalStubInbound[T any] struct {
	interceptor.WorkflowInboundInterceptorBase
	stub *signalStub[T]
}

func (i *signalStubInbound[T]) Init(next interceptor.WorkflowOutboundInterceptor) error {
	outbound := &signalStubOutbound[T]{stub: i.stub}
	outbound.Next = next
	return i.Next.Init(outbound)
}

type signalStubOutbound[T any] struct {
	interceptor.WorkflowOutboundInterceptorBase
	stub *signalStub[T]
}

func (o *signalStubOutbound[T]) SignalExternalWorkflow(
	ctx workflow.Context, workflowID, runID, name string, payload any,
) workflow.Future {
	if workflowID != o.stub.workflowID || name != o.stub.name {
		return o.Next.SignalExternalWorkflow(ctx, workflowID, runID, name, payload)
	}

	o.stub.receive(payload.(T))
	confirmation, settable := workflow.NewFuture(ctx)
	settable.SetValue(nil)
	return confirmation
}
