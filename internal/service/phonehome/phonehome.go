// Package phonehome is the HTTP endpoint that machines call to enroll in a cluster.
//
// A machine first GETs a shell script (enroll.sh), which authorizes Slipway's SSH key and then POSTs a claim that
// describes the machine. Both requests need an enrollment token. NewHandler is the entry point, and NewInstructions
// builds the command that an operator runs on a machine.
package phonehome

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/netip"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	maxBodyBytes = 32 << 10
	// maxConcurrentClaims stays below the ten updates of one workflow that Temporal accepts at a time.
	maxConcurrentClaims = 8
)

// Path returns the URL path that a cluster's machines call.
func Path(cluster string) string { return "/v1/enroll/" + cluster }

// NewHandler returns the endpoint for every cluster whose applied spec has an enrollment section.
func NewHandler(c client.Client, log *slog.Logger) http.Handler {
	blobs := blob.NewStore(c)
	e := &endpoint{
		client:     c,
		blobs:      blobs,
		log:        log,
		limiter:    newRateLimiter(),
		clusters:   &clusterReader{client: c, blobs: blobs},
		claimSlots: semaphore.NewWeighted(maxConcurrentClaims),
	}

	mux := http.NewServeMux()
	mux.Handle("GET "+Path("{cluster}"), e.authenticated(e.serveScript))
	mux.Handle("POST "+Path("{cluster}"), e.authenticated(e.serveClaim))
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

type endpoint struct {
	client     client.Client
	blobs      *blob.Store
	log        *slog.Logger
	limiter    *rateLimiter
	clusters   *clusterReader
	claimSlots *semaphore.Weighted
}

// request is an HTTP request that has presented a valid token.
type request struct {
	*http.Request
	source  netip.Addr
	token   string
	cluster appliedCluster
}

// httpError is an error whose message may be shown to the caller. All other errors are only logged.
type httpError struct {
	status  int
	message string
}

func (e httpError) Error() string { return e.message }

// authenticated returns a handler that calls serve for requests with a valid token, and writes the reply to any error.
func (e *endpoint) authenticated(serve func(http.ResponseWriter, request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")

		source := sourceAddress(r)
		authenticated, err := e.authenticate(r, source)
		if err != nil {
			e.writeError(w, source, err)
			return
		}
		if err := serve(w, authenticated); err != nil {
			e.writeError(w, source, err)
		}
	})
}

func (e *endpoint) writeError(w http.ResponseWriter, source netip.Addr, err error) {
	reply, isPublic := errors.AsType[httpError](err)
	if !isPublic {
		e.log.Error("a machine could not be answered", "source", source, "error", err)
		reply = httpError{http.StatusServiceUnavailable, "the cluster's state cannot be reached; try again"}
	}
	if reply.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "10")
	}
	http.Error(w, reply.message, reply.status)
}

// serveScript replies with enroll.sh. The script authorizes the login of the enrollment section's top level, since it
// is not yet known which rule will match the machine.
func (e *endpoint) serveScript(w http.ResponseWriter, r request) error {
	state, want := r.cluster.state, r.cluster.desired
	credentials, err := e.blobs.Credentials(r.Context(), state.Cluster, state.Credentials)
	if err != nil {
		return err
	}

	host := want.Enrollment.Template(desired.DefaultTemplate).Host
	loginKey := string(credentials.KeysFor(host).Host.Public)
	keys := []string{loginKey}
	// Slipway adds and removes the team's keys itself once it can log in. The script adds them only if the public half
	// of the login key is unknown, in which case one of them has to let Slipway in.
	if loginKey == "" {
		keys = append(keys, want.KeySets[host.SSH.AuthorizedKeys]...)
	}

	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, renderScript(r.token, host.SSH.User, keys)) // A machine that has disconnected can retry.
	return nil
}

// serveClaim passes a machine's claim to the cluster's Fleet workflow, and replies with the decision.
func (e *endpoint) serveClaim(w http.ResponseWriter, r request) error {
	claim, err := readClaim(r.Body, r.source)
	if err != nil {
		return err
	}

	ctx := r.Context()
	if err := e.claimSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.claimSlots.Release(1)

	proposal, err := entity.BuildProposal(ctx, e.client, r.cluster.state, r.cluster.desired, claim, "")
	if err != nil {
		return err
	}
	decision, err := entity.SubmitProposal(ctx, e.client, r.cluster.state, proposal)
	if err != nil {
		return err
	}
	e.log.Info("a machine phoned home",
		"cluster", r.cluster.state.Cluster,
		"source", r.source,
		"machine_id", claim.MachineID,
		"state", decision.Status,
		"server", decision.Name,
	)

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatusOf(decision.Status))
	_ = json.NewEncoder(w).Encode(decision) // A machine that has disconnected can retry.
	return nil
}

func httpStatusOf(status enrollment.Status) int {
	switch status {
	case enrollment.Enrolled:
		return http.StatusOK
	case enrollment.Pending:
		return http.StatusAccepted
	default:
		return http.StatusForbidden
	}
}
