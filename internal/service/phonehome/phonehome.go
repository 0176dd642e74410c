// Package phonehome is the endpoint that machines call to enroll.
package phonehome

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/enrollment"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	maxBody = 32 << 10
	// A rack that boots behind one address makes two requests for each machine.
	burst, perSecond = 1000, 20
	// A wrong token costs as much as this many requests.
	penalty = 50
	// Temporal takes ten updates of a workflow at once.
	claimsAtOnce = 8
)

type endpoint struct {
	client   client.Client
	blobs    *blob.Store
	log      *slog.Logger
	callers  *lru.Cache[netip.Prefix, *rate.Limiter]
	everyone *rate.Limiter
	claiming chan struct{}
	tokens   sharedRead[[]enrollment.Token]
	subjects sharedRead[subject]
}

// NewHandler serves every cluster whose applied spec has an enrollment section.
func NewHandler(c client.Client, log *slog.Logger) http.Handler {
	callers, _ := lru.New[netip.Prefix, *rate.Limiter](10_000) // Only a size below one is an error.
	e := &endpoint{
		client: c, blobs: blob.NewStore(c), log: log, callers: callers,
		everyone: rate.NewLimiter(10*perSecond, 4*burst), claiming: make(chan struct{}, claimsAtOnce),
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+Path("{cluster}"), e.guarded(e.sendScript))
	mux.Handle("POST "+Path("{cluster}"), e.guarded(e.takeClaim))
	return http.MaxBytesHandler(mux, maxBody)
}

// call is a request that has shown a valid token.
type call struct {
	*http.Request
	source netip.Addr
	token  string
	subject
}

// subject is the cluster that is called.
type subject struct {
	state   cluster.State
	applied *desired.Cluster
}

// refusal is an error that the caller may be told.
type refusal struct {
	status int
	error
}

func (e *endpoint) guarded(serve func(http.ResponseWriter, call) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		c, err := e.admit(r)
		if err == nil {
			err = serve(w, c)
		}
		if err == nil {
			return
		}
		refused, mayTell := errors.AsType[refusal](err)
		if !mayTell {
			e.log.Error("a machine could not be answered", "source", c.source, "error", err)
			refused = refusal{http.StatusServiceUnavailable, errors.New("the cluster's state cannot be reached; try again")}
		}
		if refused.status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "10")
		}
		http.Error(w, refused.Error(), refused.status)
	})
}

// limiter counts an IPv6 network as one caller, since each has addresses to spare.
func (e *endpoint) limiter(source netip.Addr) *rate.Limiter {
	network, _ := source.Prefix(min(source.BitLen(), 64))
	fresh := rate.NewLimiter(perSecond, burst)
	known, found, _ := e.callers.PeekOrAdd(network, fresh)
	if found {
		return known
	}
	return fresh
}

// admit answers alike for a wrong token and a cluster that does not exist.
func (e *endpoint) admit(r *http.Request) (c call, err error) {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // It comes from a TCP connection.
	c = call{Request: r, source: peer.Addr().Unmap().WithZone(""), token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}
	limiter, name := e.limiter(c.source), r.PathValue("cluster")
	if !limiter.Allow() || !e.everyone.Allow() {
		return c, refusal{http.StatusTooManyRequests, errors.New("too many requests; try again shortly")}
	}
	var tokens []enrollment.Token
	if c.token != "" && spec.CheckClusterName(name) == nil {
		tokens, err = e.tokens.get(r.Context(), name, func(ctx context.Context) ([]enrollment.Token, error) {
			return entity.EnrollmentTokens(ctx, e.client, name)
		})
		if err != nil {
			return c, err
		}
	}
	if !enrollment.IsValidToken(tokens, c.token, time.Now()) {
		limiter.ReserveN(time.Now(), penalty)
		return c, refusal{http.StatusUnauthorized, errors.New("the token is wrong or has expired; get a new one with slipway node enroll-script")}
	}
	c.subject, err = e.subjects.get(r.Context(), name, func(ctx context.Context) (s subject, err error) {
		s.state, err = entity.Cluster(ctx, e.client, name)
		if err == nil && s.state.UnlessDestroyed().Desired != "" {
			s.applied, err = e.blobs.Desired(ctx, name, s.state.Desired)
		}
		return s, err
	})
	if err == nil && (c.applied == nil || c.applied.Enrollment == nil) {
		err = refusal{http.StatusForbidden, errors.New("the cluster takes in no machines; add an enrollment section to its spec, and apply")}
	}
	return c, err
}

// sendScript has the top level's login in it, since no rule is known to match yet.
func (e *endpoint) sendScript(w http.ResponseWriter, c call) error {
	credentials, err := e.blobs.Credentials(c.Context(), c.state.Cluster, c.state.Credentials)
	if err != nil {
		return err
	}
	host := c.applied.Enrollment.Template(desired.DefaultTemplate).Host
	keys := append([]string{string(credentials.KeysFor(host).Host.Public)}, c.applied.KeySets[host.SSH.AuthorizedKeys]...)
	if keys[0] != "" {
		// The others are Slipway's to add, and to take away again.
		keys = keys[:1]
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, script(c.token, host.SSH.User, keys))
	return nil
}

func (e *endpoint) takeClaim(w http.ResponseWriter, c call) error {
	claim, err := readClaim(c.Request)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	if tooLarge {
		return refusal{http.StatusRequestEntityTooLarge, errors.New("the request is over the limit of 32 KiB")}
	} else if err == nil {
		claim, err = claim.Normalize(c.source)
	}
	if err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	select {
	case e.claiming <- struct{}{}:
		defer func() { <-e.claiming }()
	case <-c.Context().Done():
		return c.Context().Err()
	}
	proposal, err := entity.BuildProposal(c.Context(), e.client, c.state, c.applied, claim, "")
	if err != nil {
		return err
	}
	verdict, err := entity.SubmitProposal(c.Context(), e.client, c.state, proposal)
	if err != nil {
		return err
	}
	e.log.Info("a machine phoned home", "cluster", c.state.Cluster, "source", c.source, "machine_id", claim.MachineID, "state", verdict.Status, "server", verdict.Name)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(map[enrollment.Status]int{enrollment.Enrolled: http.StatusOK, enrollment.Pending: http.StatusAccepted, enrollment.Rejected: http.StatusForbidden}[verdict.Status])
	_ = json.NewEncoder(w).Encode(verdict) // A machine that has hung up can ask again.
	return nil
}

// readClaim takes JSON, or a form, which a shell can send without having to escape anything.
func readClaim(r *http.Request) (claim enrollment.Claim, err error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return claim, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		err = json.Unmarshal(body, &claim)
		return claim, err
	}
	form, err := url.ParseQuery(string(body))
	claim = enrollment.Claim{
		MachineID: form.Get("machine_id"), Hostname: form.Get("hostname"), HostKey: hostkey.Key(form.Get("host_key")),
		Addresses: strings.Fields(form.Get("addresses")), Labels: map[string]string{},
	}
	for line := range strings.Lines(strings.TrimPrefix(form.Get("labels"), "\ufeff")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if key != "" && key[0] != '#' {
			claim.Labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return claim, err
}
