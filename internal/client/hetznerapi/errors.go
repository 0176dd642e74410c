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

// The library has no constants for these codes.
const (
	// ErrorCodeFloatingIPAssigned is how Hetzner refuses to assign a floating IP that another server still has.
	ErrorCodeFloatingIPAssigned hcloud.ErrorCode = "floating_ip_assigned"
	errorCodeMustBeUnassigned   hcloud.ErrorCode = "must_be_unassigned"
	errorCodeGroupFull          hcloud.ErrorCode = "placement_group_member_limit_reached"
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
	case isUnderWay(apiErr):
		return failure.NotReady.Errorf("%s: %v", operation, apiErr)
	case isServerError || apiErr.Code == hcloud.ErrorCodeMaintenance:
		return failure.Unreachable.Errorf("%s: %v", operation, apiErr)
	case isTransient(apiErr):
		return failure.Transient.Errorf("%s: %v", operation, apiErr)
	default:
		return failure.Permanent.Errorf("%s: %v%s", operation, apiErr, adviceFor(apiErr))
	}
}

// ClassifyRepeatable is Classify for a request that is worth another try after almost any failure, its action's
// included. Hetzner's own Terraform provider treats a start, and the attaching, detaching and deleting of a volume so.
func ClassifyRepeatable(operation string, err error) error {
	needsUser := hcloud.IsError(err,
		hcloud.ErrorCodeUnauthorized,
		hcloud.ErrorCodeForbidden,
		hcloud.ErrorCodeProtected,
		hcloud.ErrorCodeResourceLimitExceeded,
		hcloud.ErrorCodeInvalidInput,
	)
	classified := Classify(operation, err)
	if needsUser || failure.KindOf(classified) != failure.Permanent {
		return classified
	}
	return failure.Transient.Errorf("%s", failure.Message(classified))
}

// isUnderWay reports whether a request was refused because of another one, which may be an earlier try of itself.
//
// Hetzner says "already attached" as soon as it has accepted an attachment, whose action may still fail. So that does
// not count as success at once. The next try reads the resource, and finds it done if it is.
func isUnderWay(refusal hcloud.Error) bool {
	return hcloud.IsError(refusal,
		hcloud.ErrorCodeLocked,
		hcloud.ErrorCodeConflict,
		hcloud.ErrorCodeServerAlreadyAttached,
		hcloud.ErrorCodeLoadBalancerAlreadyAttached,
	)
}

// isTransient reports whether a refusal is one that Hetzner also gives while its services catch up with a change.
func isTransient(refusal hcloud.Error) bool {
	return hcloud.IsError(refusal,
		hcloud.ErrorCodeServiceError,
		hcloud.ErrorCodeNoSubnetAvailable,
		hcloud.ErrorCodeResourceInUse,
		hcloud.ErrorCodeVolumeAlreadyAttached,
		ErrorCodeFloatingIPAssigned,
		errorCodeMustBeUnassigned,
		errorCodeGroupFull, // The plan has found room, so a server that has just been deleted still has the place.
	)
}

// IsSoldOut reports whether Hetzner has no capacity for a server type at the moment.
func IsSoldOut(err error) bool {
	return hcloud.IsError(err, hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError)
}

// IgnoreNotFound is for a delete, which has succeeded if the resource is gone already.
func IgnoreNotFound(err error) error {
	return IgnoreCodes(err, hcloud.ErrorCodeNotFound)
}

// IgnoreCodes is for a write whose refusal with one of these codes means that there is nothing left to do.
func IgnoreCodes(err error, codes ...hcloud.ErrorCode) error {
	if hcloud.IsError(err, codes...) {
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
