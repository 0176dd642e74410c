package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const dialTimeout = 10 * time.Second

// dialExternal connects to the Temporal that the settings name.
func (s *Session) dialExternal(ctx context.Context) error {
	options, err := s.config.Settings.ClientOptions()
	if err != nil {
		return fmt.Errorf("the TEMPORAL_ settings: %w", err)
	}
	options.Namespace = s.Namespace()
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions,
		withFastReconnect(),
		grpc.WithChainUnaryInterceptor(waitForReadyOnPolls, explainAuthErrors(options.Namespace)),
	)

	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	s.Client, err = client.DialContext(ctx, s.config.withTelemetry(options, io.Discard))

	// Temporal was reached in this case, and explainAuthErrors has added what to do.
	_, isDenied := errors.AsType[*serviceerror.PermissionDenied](err)
	if isDenied {
		return err
	}
	if err != nil {
		return fmt.Errorf("cannot reach Temporal at %s: %w; check TEMPORAL_ADDRESS and the TEMPORAL_TLS_ settings",
			options.HostPort, err)
	}
	return nil
}

// withFastReconnect replaces gRPC's default backoff between connection attempts, which grows to two minutes.
func withFastReconnect() grpc.DialOption {
	return grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{
			BaseDelay:  100 * time.Millisecond,
			Multiplier: 1.5,
			MaxDelay:   2 * time.Second,
		},
		// Connecting to the embedded server may include starting it.
		MinConnectTimeout: serverStartTimeout,
	})
}

// waitForReadyOnPolls makes a worker's polls block while the connection is down. If they failed instead, the SDK
// would back off, and stay idle for up to ten seconds after Temporal is back.
func waitForReadyOnPolls(
	ctx context.Context, method string, request, reply any,
	connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if strings.HasSuffix(method, "/PollWorkflowTaskQueue") || strings.HasSuffix(method, "/PollActivityTaskQueue") {
		options = append(options, grpc.WaitForReady(true))
	}
	return invoke(ctx, method, request, reply, connection, options...)
}

// explainAuthErrors adds the refused call and a next step to Temporal's bare "Request unauthorized.".
func explainAuthErrors(namespace string) grpc.UnaryClientInterceptor {
	return func(
		ctx context.Context, method string, request, reply any,
		connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		err := invoke(ctx, method, request, reply, connection, options...)
		code := status.Code(err)
		if code != codes.PermissionDenied && code != codes.Unauthenticated {
			return err
		}

		// Only the message changes. The SDK needs the code and the details to choose the error's type.
		refusal := status.Convert(err).Proto()
		refusal.Message = fmt.Sprintf(
			"Temporal refuses %s (%s); use a valid TEMPORAL_API_KEY or client certificate that may write to namespace %s. "+
				"Only slipway server setup needs an administrator's",
			path.Base(method), refusal.GetMessage(), namespace)
		return status.ErrorProto(refusal)
	}
}
