package hetznerapi

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/protocol/failure"
)

// Classify sorts an API error by what the workflow can do about it. Only a clear refusal is
// final: any answer that is not understood leaves the outcome unknown.
func Classify(doing string, err error) error {
	if err == nil || failure.KindOf(err) != "" {
		return err
	}
	apiErr, answered := errors.AsType[hcloud.Error](err)
	if !answered {
		transport, ok := errors.AsType[*url.Error](err)
		if ok {
			err = transport.Err
		}
		return failure.Unreachable.Errorf("%s: %v", doing, err)
	}
	status := apiErr.Response().StatusCode
	code := apiErr.Code
	switch {
	case code == hcloud.ErrorCodeRateLimitExceeded:
		return rateLimited(crawl)
	case code == hcloud.ErrorCodeLocked || code == hcloud.ErrorCodeConflict:
		return failure.NotReady.Errorf("%s: %v", doing, apiErr)
	case status >= http.StatusInternalServerError || code == hcloud.ErrorCodeMaintenance:
		return failure.Unreachable.Errorf("%s: %v", doing, apiErr)
	}
	return failure.Permanent.Errorf("%s: %v%s", doing, apiErr, cure(apiErr))
}

func rateLimited(retryAfter time.Duration) error {
	return failure.Detailed(failure.RateLimited, "the project's rate limit is used up", failure.Hint{RetryAfter: retryAfter})
}

// IsSoldOut reports whether Hetzner has no room for a server type just now.
func IsSoldOut(err error) bool {
	return hcloud.IsError(err, hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError)
}

// IgnoreNotFound is for deletes, where already gone counts as done.
func IgnoreNotFound(err error) error {
	if hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return nil
	}
	return err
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
		return "; choose another type or location, list fallback_types, or apply again later"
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
