package session

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// quickReconnects replaces gRPC's pauses, which grow to two minutes.
func quickReconnects() grpc.DialOption {
	return grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.5, MaxDelay: 2 * time.Second},
		MinConnectTimeout: startTimeout,
	})
}

// patientPolls has a worker's polls wait for a lost connection. If they failed, the SDK would pause for up to ten seconds after Temporal is back.
func patientPolls() grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if strings.HasSuffix(method, "/PollWorkflowTaskQueue") || strings.HasSuffix(method, "/PollActivityTaskQueue") {
			options = append(options, grpc.WaitForReady(true))
		}
		return invoke(ctx, method, request, reply, connection, options...)
	})
}
