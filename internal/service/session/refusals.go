package session

import (
	"context"
	"fmt"
	"path"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// explainedRefusals adds the place and the cure to Temporal's bare "Request unauthorized."
func explainedRefusals(namespace string) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, connection, options...)
		code := status.Code(err)
		if code != codes.PermissionDenied && code != codes.Unauthenticated {
			return err
		}
		refusal := status.Convert(err).Proto()
		refusal.Message = fmt.Sprintf("Temporal refuses %s (%s); use a valid TEMPORAL_API_KEY or client certificate that may write to namespace %s. Only slipway server setup needs an administrator's",
			path.Base(method), refusal.GetMessage(), namespace)
		return status.ErrorProto(refusal)
	})
}
