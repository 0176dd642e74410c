package controlplane

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	localEtcd = "https://127.0.0.1:2379"
	// etcdTimeout is for one call to one member.
	etcdTimeout = 8 * time.Second
)

// onEtcd connects to a control plane's own member, through SSH and with the certificate of its health checks. That stays in memory.
func (a *activities) onEtcd(ctx context.Context, server protocol.ServerState, do func(*clientv3.Client) error) error {
	pems, err := a.ask(ctx, server, "credentials")
	if err != nil {
		return err
	}
	own, authority, _ := bytes.Cut(pems, []byte("\n.\n"))
	certificate, err := tls.X509KeyPair(own, own)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(authority) {
		return errors.New("the certificates in /etc/kubernetes/pki/etcd cannot be read")
	}
	tunnel, err := a.shell.Pool().Tunnel(ctx, server.Target())
	if err != nil {
		return err
	}
	defer tunnel.Close()
	etcd, err := clientv3.New(clientv3.Config{
		Context: ctx, Endpoints: []string{localEtcd}, Logger: zap.NewNop(),
		TLS: &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, MinVersion: tls.VersionTLS12},
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return tunnel.Dial(ctx, "tcp", address) }),
			grpc.WithChainUnaryInterceptor(fenceWrites),
		},
	})
	if err != nil {
		return err
	}
	defer etcd.Close()
	return do(etcd)
}

// fenceWrites checks each try of a call that changes etcd's membership, since etcd's client has retries of its own.
func fenceWrites(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	switch request.(type) {
	case *etcdserverpb.MemberRemoveRequest, *etcdserverpb.MoveLeaderRequest:
		if err := fence.Check(ctx); err != nil {
			return err
		}
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

func (a *activities) readEtcd(ctx context.Context, clusterName string) (members kubeadm.EtcdMembers, err error) {
	// A member that is cut off sees all the others as down, so one that sees none in trouble is looked for first.
	var best kubeadm.EtcdMembers
	troubled := func(members kubeadm.EtcdMembers) int {
		return len(slices.DeleteFunc(slices.Clone(members), func(m kubeadm.EtcdMember) bool { return m.Problem == "" }))
	}
	err = a.onSurvivor(ctx, clusterName, "", func(server protocol.ServerState) error {
		return a.onEtcd(ctx, server, func(etcd *clientv3.Client) error {
			seen, err := survey(ctx, etcd)
			if err == nil && (best == nil || troubled(seen) < troubled(best)) {
				best = seen
			}
			if err == nil && !slices.ContainsFunc(seen, func(m kubeadm.EtcdMember) bool { return m.Leader }) {
				err = errors.New("its etcd sees no leader")
			}
			return err
		})
	})
	if best != nil {
		return best, nil
	}
	return nil, err
}

func survey(ctx context.Context, etcd *clientv3.Client) (kubeadm.EtcdMembers, error) {
	listing, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	// The list must also be had without a quorum, to say that there is none.
	listed, err := etcd.MemberList(listing, clientv3.WithSerializable())
	if err != nil {
		return nil, fmt.Errorf("its etcd does not answer: %w", err)
	}
	members := make(kubeadm.EtcdMembers, len(listed.Members))
	var asking sync.WaitGroup
	for i, member := range listed.Members {
		members[i] = kubeadm.EtcdMember{ID: member.ID, Name: member.Name, Learner: member.IsLearner, Problem: "it has never started"}
		peer, err := url.Parse(strings.Join(member.PeerURLs[:min(1, len(member.PeerURLs))], ""))
		if err == nil {
			members[i].Address = peer.Hostname()
		}
		if len(member.ClientURLs) > 0 {
			asking.Go(func() { examine(ctx, etcd, member.ClientURLs[0], &members[i]) })
		}
	}
	asking.Wait()
	return members, nil
}

func examine(ctx context.Context, etcd *clientv3.Client, endpoint string, member *kubeadm.EtcdMember) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	status, err := etcd.Status(ctx, endpoint)
	switch {
	// A new machine may have been given the address.
	case err != nil || status.Header.MemberId != member.ID:
		member.Problem = "it does not answer"
	case len(status.Errors) > 0:
		member.Problem = text.Line(strings.Join(status.Errors, ", "), 100)
	default:
		member.Problem, member.Leader = "", status.Leader == member.ID
	}
}

func (a *activities) removeMember(ctx context.Context, removal protocol.RemoveEtcdMemberRequest) (protocol.None, error) {
	a.handOver(ctx, removal)
	return protocol.None{}, a.onSurvivor(ctx, removal.Cluster, removal.Server, func(server protocol.ServerState) error {
		return a.onEtcd(ctx, server, func(etcd *clientv3.Client) error {
			ctx, cancel := context.WithTimeout(ctx, briefly)
			defer cancel()
			_, err := etcd.MemberRemove(ctx, removal.MemberID)
			if !errors.Is(err, rpctypes.ErrMemberNotFound) {
				return err
			}
			return nil
		})
	})
}

// handOver spares the cluster an election, if the member that goes is the leader. Without it there is only a pause.
func (a *activities) handOver(ctx context.Context, removal protocol.RemoveEtcdMemberRequest) {
	members, _ := a.readEtcd(ctx, removal.Cluster)
	leads := slices.ContainsFunc(members, func(m kubeadm.EtcdMember) bool { return m.ID == removal.MemberID && m.Leader })
	heir := slices.IndexFunc(members, func(m kubeadm.EtcdMember) bool { return m.ID != removal.MemberID && m.Problem == "" && !m.Learner })
	server, err := entity.Server(ctx, a.client, removal.Cluster, removal.Server, protocol.StatusFilter{})
	if err != nil || !leads || heir < 0 {
		return
	}
	_ = a.onEtcd(ctx, server, func(etcd *clientv3.Client) error {
		ctx, cancel := context.WithTimeout(ctx, briefly)
		defer cancel()
		_, err := etcd.MoveLeader(ctx, members[heir].ID)
		return err
	})
}
