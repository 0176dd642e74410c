package phonehome

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

func sourceAddress(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // The address comes from a TCP connection, so it is valid.
	return peer.Addr().Unmap().WithZone("")
}

// authenticate checks a request's rate and token. A wrong token and an unknown cluster get the same reply, so that
// a caller cannot find out which clusters exist.
func (e *endpoint) authenticate(r *http.Request, source netip.Addr) (request, error) {
	if !e.limiter.allow(source) {
		return request{}, httpError{http.StatusTooManyRequests, "too many requests; try again shortly"}
	}

	clusterName := r.PathValue("cluster")
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	isValid, err := e.clusters.isValidToken(r.Context(), clusterName, token)
	if err != nil {
		return request{}, err
	}
	if !isValid {
		e.limiter.penalize(source)
		const message = "the token is wrong or has expired; get a new one with slipway node enroll-script"
		return request{}, httpError{http.StatusUnauthorized, message}
	}

	applied, err := e.clusters.read(r.Context(), clusterName)
	if err != nil {
		return request{}, err
	}
	if applied.desired == nil || applied.desired.Enrollment == nil {
		const message = "the cluster takes in no machines; add an enrollment section to its spec, and apply"
		return request{}, httpError{http.StatusForbidden, message}
	}
	return request{Request: r, source: source, token: token, cluster: applied}, nil
}

// appliedCluster is the state of a cluster, and the desired state that was last applied to it.
type appliedCluster struct {
	state cluster.State
	// desired is nil if the cluster has never been applied, or has been destroyed.
	desired *desired.Cluster
}

// clusterReader reads clusters from Temporal. Concurrent requests for the same cluster share their queries.
type clusterReader struct {
	client   client.Client
	blobs    *blob.Store
	tokens   sharedRead[[]enrollment.Token]
	clusters sharedRead[appliedCluster]
}

func (r *clusterReader) isValidToken(ctx context.Context, clusterName, token string) (bool, error) {
	if token == "" || spec.CheckClusterName(clusterName) != nil {
		return false, nil //nolint:nilerr // No cluster has an invalid name, so no token is valid for it.
	}
	tokens, err := r.tokens.get(ctx, clusterName, func(ctx context.Context) ([]enrollment.Token, error) {
		return entity.EnrollmentTokens(ctx, r.client, clusterName)
	})
	if err != nil {
		return false, err
	}
	return enrollment.IsValidToken(tokens, token, time.Now()), nil
}

func (r *clusterReader) read(ctx context.Context, clusterName string) (appliedCluster, error) {
	return r.clusters.get(ctx, clusterName, func(ctx context.Context) (appliedCluster, error) {
		state, err := entity.Cluster(ctx, r.client, clusterName)
		if err != nil {
			return appliedCluster{}, err
		}
		if state.UnlessDestroyed().Desired == "" {
			return appliedCluster{state: state}, nil
		}
		want, err := r.blobs.Desired(ctx, clusterName, state.Desired)
		return appliedCluster{state: state, desired: want}, err
	})
}
