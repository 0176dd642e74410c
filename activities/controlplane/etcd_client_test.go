package controlplane

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway/slipway/internal/base/fence"
)

func TestAWorkerThatHasLostItsActivityOnlyReadsEtcd(t *testing.T) {
	// The server refuses every call with the word "arrived", which shows that the call was sent.
	var arrived atomic.Int32
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
		arrived.Add(1)
		return status.Error(codes.Unimplemented, "arrived")
	}))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	etcd, err := clientv3.New(clientv3.Config{
		Endpoints:   []string{listener.Addr().String()},
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(fenceWrites)},
	})
	require.NoError(t, err)
	defer etcd.Close()

	lost := fence.WithCheck(t.Context(), func(context.Context) error { return errors.New("lost") })
	_, err = etcd.MemberRemove(lost, 1)
	require.ErrorContains(t, err, "lost")
	_, err = etcd.MoveLeader(lost, 1)
	require.ErrorContains(t, err, "lost")
	assert.Zero(t, arrived.Load())

	_, err = etcd.MemberList(lost)
	require.ErrorContains(t, err, "arrived")
	_, err = etcd.MemberRemove(t.Context(), 1)
	require.ErrorContains(t, err, "arrived")
}
