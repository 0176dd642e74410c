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

// Classify gives an error of the API a failure.Kind. operation starts the message, as in "listing servers".
// Only a clear refusal is permanent: any response that is not understood leaves the outcome unknown.
// Nil, and an error that has a kind already, are returned as they are.
func Classify(operation string, err error) error {
	if err == nil || failure.KindOf(err) != "" {
		return err
	}

	apiErr, isFromAPI := errors.AsType[hcloud.Error](err)
	if !isFromAPI {
		// The operation says more than the method and the URL would.
		urlErr, hasURL := errors.AsType[*url.Error](err)
		if hasURL {
			err = urlErr.Err
		}
		return failure.Unreachable.Errorf("%s: %v", operation, err)
	}

	isServerError := apiErr.Response().StatusCode >= http.StatusInternalServerError
	switch {
	case apiErr.Code == hcloud.ErrorCodeRateLimitExceeded:
		return rateLimitError(reserveInterval)
	case apiErr.Code == hcloud.ErrorCodeLocked || apiErr.Code == hcloud.ErrorCodeConflict:
		return failure.NotReady.Errorf("%s: %v", operation, apiErr)
	case isServerError || apiErr.Code == hcloud.ErrorCodeMaintenance:
		return failure.Unreachable.Errorf("%s: %v", operation, apiErr)
	default:
		return failure.Permanent.Errorf("%s: %v%s", operation, apiErr, adviceFor(apiErr))
	}
}

// IsSoldOut reports whether Hetzner has no capacity for a server type at the moment.
func IsSoldOut(err error) bool {
	return hcloud.IsError(err, hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError)
}

// IgnoreNotFound is for a delete, which has succeeded if the resource is gone already.
func IgnoreNotFound(err error) error {
	if hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
		return nil
	}
	return err
}

func rateLimitError(retryAfter time.Duration) error {
	hint := failure.Hint{RetryAfter: retryAfter}
	return failure.Detailed(failure.RateLimited, "the project's rate limit is used up", hint)
}

// adviceFor returns the end of the message for a refusal: the next step, or else the fields that were invalid.
func adviceFor(refusal hcloud.Error) string {
	switch refusal.Code {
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
		details, _ := refusal.Details.(hcloud.ErrorDetailsInvalidInput) // Other errors have no fields.
		var fields strings.Builder
		for _, field := range details.Fields {
			fields.WriteString("; " + field.Name + ": " + strings.Join(field.Messages, ", "))
		}
		return fields.String()
	}
}
