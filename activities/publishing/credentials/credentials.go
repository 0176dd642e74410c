// Package credentials opens the stored credentials for a request to a load balancer or a DNS zone, falls back to others
// if the provider denies them, and classifies the request's error for the workflow.
//
// Start with Resolver.Do. A back end gets its secrets from a Set, and returns the errors in errors.go.
package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
)

// Resolver turns the digests in a request into credentials that can be used.
type Resolver struct {
	Blobs   *blob.Store
	Key     seal.Key
	Hetzner *hetznerapi.Clients
}

// Operation carries out a request with one set of credentials. It records its progress in the outcome as it goes, since
// that counts even if it fails.
type Operation func(Set, *publish.Outcome) error

// Do runs an operation, and falls back to other credentials if those of the request are denied.
//
// A failure has a kind that says whether a retry may help, and carries the outcome as its detail.
// The context must be an activity's.
func (r Resolver) Do(ctx context.Context, request publish.Request, operation Operation) (publish.Outcome, error) {
	var outcome publish.Outcome
	err := r.runWithFallbacks(ctx, request, operation, &outcome)
	if err == nil {
		return outcome, nil
	}

	// A worker that died in an earlier attempt may have created the resource before it could report that.
	mayBeUntracked := !request.DryRun && !outcome.Found && request.ID == ""
	if mayBeUntracked && activity.GetInfo(ctx).Attempt > 1 {
		outcome.MayHaveWritten = true
	}
	outcome.Error = failure.Message(err)
	outcome.Unsupported = isUnsupported(err)

	kind := cmp.Or(failure.KindOf(err), failure.Permanent)
	return outcome, failure.Detailed(kind, outcome.Error, outcome)
}

// runWithFallbacks tries the request's own credentials, then the newest ones, and then the previous ones.
func (r Resolver) runWithFallbacks(
	ctx context.Context, request publish.Request, operation Operation, outcome *publish.Outcome,
) error {
	runWith := func(stored digest.Digest, mayBeForeign bool) error {
		credentials, err := r.Blobs.Credentials(ctx, request.Owner.Cluster, stored)
		if err != nil {
			return failure.Unreachable.Wrap(err)
		}
		return operation(Set{MayBeForeign: mayBeForeign, resolver: r, owner: request.Owner, stored: credentials}, outcome)
	}

	err := runWith(request.Credentials, false)

	hasNewer := request.NewestCredentials != "" && request.NewestCredentials != request.Credentials
	if hasNewer && isDenied(err) {
		err = runWith(request.NewestCredentials, true)
		if errors.Is(err, ErrNotVisible) {
			err = fmt.Errorf("the credentials that it was published with are refused, and %w", err)
		}
	}

	lacksAccess := isDenied(err) || errors.Is(err, ErrNotVisible)
	if !lacksAccess || request.PreviousCredentials == "" {
		return err
	}

	previousErr := runWith(request.PreviousCredentials, false)
	if isDenied(previousErr) {
		return err // The user has to correct the current credentials, so their error is the one to show.
	}
	outcome.UsedPreviousCredentials = true
	return previousErr
}

// Set is one stored set of credentials.
type Set struct {
	// MayBeForeign is true if the credentials may belong to another project than the resource does. Not finding the
	// resource then proves nothing, and the back end must return ErrNotVisible.
	MayBeForeign bool

	resolver Resolver
	owner    ownership.Owner
	stored   protocol.Credentials
}

// Secret decrypts the secret that the desired state knows under this name.
func (s Set) Secret(name string) (string, error) {
	sealed := s.stored.Secrets[name]
	if sealed == "" {
		return "", Denied("the secret %s is not among the stored credentials; run slipway apply", name)
	}
	value, err := s.resolver.Key.Open(sealed)
	return string(value), err
}
