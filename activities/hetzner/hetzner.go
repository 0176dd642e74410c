// Package hetzner holds the activities on the Hetzner Cloud API.
package hetzner

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/buildinfo"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
)

const (
	pageSize       = 50
	requestTimeout = 30 * time.Second
)

type activities struct {
	key      seal.Key
	blobs    *blob.Store
	http     *http.Client
	listings *listings
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, key seal.Key, blobs *blob.Store) {
	a := &activities{key: key, blobs: blobs, http: &http.Client{Timeout: requestTimeout}, listings: newListings()}
	pulse.Register(r, protocol.CheckProject, a.checkProject)
	pulse.Register(r, protocol.EnsureSSHKeys, a.ensureSSHKeys)
	pulse.Register(r, protocol.DeleteSSHKeys, a.deleteSSHKeys)
	pulse.Register(r, protocol.CreateServer, a.createServer)
	pulse.Register(r, protocol.ObserveServer, a.observeServer)
	pulse.Register(r, protocol.StartServer, a.startServer)
	pulse.Register(r, protocol.UpdateServer, a.updateServer)
	pulse.Register(r, protocol.DeleteServer, a.deleteServer)
}

// project is a client, and a hash that stands for its token.
type project struct {
	*hcloud.Client
	token digest.Digest
}

func (a *activities) open(account protocol.Account) (project, error) {
	token, err := a.key.Open(account.Cloud.Token)
	if err != nil {
		return project{}, protocol.Refused.Wrap(err)
	}
	return project{
		token: digest.Of(append([]byte(account.Owner.UID+"\n"+account.Cloud.Endpoint+"\n"), token...)),
		Client: hcloud.NewClient(
			hcloud.WithToken(string(token)),
			hcloud.WithEndpoint(cmp.Or(account.Cloud.Endpoint, hcloud.Endpoint)),
			hcloud.WithApplication("slipway", buildinfo.Version()),
			hcloud.WithHTTPClient(a.http),
			// The workflows retry, where it shows. The client's own retries would repeat creates unseen.
			hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
		),
	}, nil
}

// classify sorts an API error by what the workflow can do about it. Only a clear refusal is
// final: any answer that is not understood leaves the outcome unknown.
func classify(doing string, err error) error {
	if err == nil || protocol.KindOf(err) != "" {
		return err
	}
	failure, answered := errors.AsType[hcloud.Error](err)
	if !answered {
		if transport, ok := errors.AsType[*url.Error](err); ok {
			err = transport.Err
		}
		return protocol.Unreachable.Errorf("%s: %v", doing, err)
	}
	status := failure.Response().StatusCode
	switch code := failure.Code; {
	case code == hcloud.ErrorCodeRateLimitExceeded:
		return protocol.Detailed(protocol.RateLimited, "the project's rate limit is used up", protocol.Hint{RetryAfter: 2 * time.Second})
	case code == hcloud.ErrorCodeLocked || code == hcloud.ErrorCodeConflict:
		return protocol.NotReady.Errorf("%s: %v", doing, failure)
	case status >= http.StatusInternalServerError || code == hcloud.ErrorCodeMaintenance:
		return protocol.Unreachable.Errorf("%s: %v", doing, failure)
	}
	return protocol.Refused.Errorf("%s: %v%s", doing, failure, cure(failure))
}

func cure(failure hcloud.Error) string {
	switch failure.Code {
	case hcloud.ErrorCodeUnauthorized:
		return "; check HCLOUD_TOKEN"
	case hcloud.ErrorCodeForbidden:
		return "; HCLOUD_TOKEN needs read and write permission"
	case hcloud.ErrorCodeResourceLimitExceeded:
		return "; ask Hetzner for a higher limit, and apply again"
	case hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError:
		return "; choose another type or location, or apply again later"
	case hcloud.ErrorCodeProtected:
		return "; lift its protection at Hetzner first"
	default:
		details, _ := failure.Details.(hcloud.ErrorDetailsInvalidInput)
		var fields strings.Builder
		for _, field := range details.Fields {
			fields.WriteString("; " + field.Name + ": " + strings.Join(field.Messages, ", "))
		}
		return fields.String()
	}
}
