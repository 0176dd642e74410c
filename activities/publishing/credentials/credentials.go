// Package credentials opens the credentials that an order to a balancer or a zone names.
package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
)

// Vault has all that it takes to get at a secret.
type Vault struct {
	Blobs  *blob.Store
	Key    seal.Key
	Clouds *hetznerapi.Clients
}

// Access is one set of credentials, for one order.
type Access struct {
	vault       Vault
	order       publish.Request
	credentials protocol.Credentials
	// Stopgap is true for credentials that may be another project's, so that not finding something proves nothing.
	Stopgap bool
}

// Denied is a key or a token that the other side does not accept.
type Denied struct{ error }

// Deny returns a Denied.
func Deny(format string, args ...any) error { return Denied{fmt.Errorf(format, args...)} }

// Impossible is something that the provider cannot do, whoever asks and whenever.
type Impossible struct{ error }

// Refuse returns an Impossible.
func Refuse(format string, args ...any) error { return Impossible{fmt.Errorf(format, args...)} }

// ErrUnproven is for a resource that stopgap credentials do not see.
var ErrUnproven = errors.New("the newest credentials do not see it")

// Carry carries out an order with its credentials or, if they are denied, with the newest, and then with the earlier ones.
// The outcome has the fault, and the error's kind says whether another try may help.
func (v Vault) Carry(ctx context.Context, order publish.Request, do func(Access, *publish.Outcome) error) (outcome publish.Outcome, err error) {
	try := func(stored digest.Digest, stopgap bool) error {
		credentials, err := v.Blobs.Credentials(ctx, order.Owner.Cluster, stored)
		if err != nil {
			return failure.Unreachable.Wrap(err)
		}
		return do(Access{vault: v, order: order, credentials: credentials, Stopgap: stopgap}, &outcome)
	}
	err = try(order.Credentials, false)
	if errors.As(err, new(Denied)) && order.NewestCredentials != "" && order.NewestCredentials != order.Credentials {
		second := try(order.NewestCredentials, true)
		if errors.Is(second, ErrUnproven) {
			err = fmt.Errorf("the credentials that it was published with are refused, and %w", second)
		} else {
			err = second
		}
	}
	if order.PreviousCredentials != "" && (errors.As(err, new(Denied)) || errors.Is(err, ErrUnproven)) {
		last := try(order.PreviousCredentials, false)
		if !errors.As(last, new(Denied)) {
			err, outcome.UsedPreviousCredentials = last, true
		}
	}
	if err == nil {
		return outcome, nil
	}
	// A worker that died may have written before it could say so.
	outcome.MayHaveWritten = outcome.MayHaveWritten || !order.DryRun && !outcome.Found && order.ID == "" && activity.GetInfo(ctx).Attempt > 1
	outcome.Error, outcome.Unsupported = failure.Message(err), errors.As(err, new(Impossible))
	return outcome, failure.Detailed(cmp.Or(failure.KindOf(err), failure.Permanent), outcome.Error, outcome)
}

// Secret returns one of the plan's secrets.
func (a Access) Secret(name string) (string, error) {
	sealed := a.credentials.Secrets[name]
	if sealed == "" {
		return "", Deny("the secret %s is not among the stored credentials; run slipway apply", name)
	}
	value, err := a.vault.Key.Open(sealed)
	return string(value), err
}

// Project is a Hetzner project, and what its token is called.
type Project struct {
	hetznerapi.Client
	token string
}

// Hetzner opens the project of the named token or, with no name, the cluster's.
func (a Access) Hetzner(secret string) (Project, error) {
	cloud, token := a.credentials.Cloud, "HCLOUD_TOKEN"
	if secret != "" {
		cloud.Token, token = a.credentials.Secrets[secret], "the token "+secret
	}
	if cloud.Token == "" {
		return Project{}, Deny("%s is not among the stored credentials; set it, and run slipway apply", token)
	}
	client, err := a.vault.Clouds.Open(protocol.HetznerAccount{Access: cloud, Owner: a.order.Owner})
	return Project{Client: client, token: token}, err
}

// Classify is hetznerapi.Classify for a token that need not be the cluster's.
func (p Project) Classify(doing string, err error) error {
	if hcloud.IsError(err, hcloud.ErrorCodeUnauthorized, hcloud.ErrorCodeForbidden) {
		return Deny("%s", strings.Replace(failure.Message(hetznerapi.Classify(doing, err)), "HCLOUD_TOKEN", p.token, 1))
	}
	return hetznerapi.Classify(doing, err)
}

// Finish waits for the action of a write.
func (p Project) Finish(ctx context.Context, doing string, action *hcloud.Action, err error) error {
	if err != nil {
		return p.Classify(doing, err)
	}
	return p.AwaitActions(ctx, action)
}
