package schema

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/document"
)

// parseInRange decodes an integer between two bounds, which are included. what names the value in the error.
func parseInRange[T ~int](target *T, data []byte, lowest, highest int, what string) error {
	number, err := document.ParseInt(string(data))
	if err != nil || number < lowest || number > highest {
		return fmt.Errorf("%q is not %s; use a whole number from %d to %d", data, what, lowest, highest)
	}
	*target = T(number)
	return nil
}

// Port is a TCP or UDP port.
type Port int

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Port) UnmarshalText(data []byte) error {
	return parseInRange(p, data, 1, math.MaxUint16, "a port")
}

// HTTPStatus is the status code of an HTTP response.
type HTTPStatus int

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *HTTPStatus) UnmarshalText(data []byte) error {
	return parseInRange(s, data, 100, 599, "an HTTP status")
}

// Duration is a positive length of time. It must have a unit, and may have spaces, as in "1h 30m".
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(data []byte) error {
	_, err := strconv.ParseUint(string(data), 10, 32)
	if err == nil && string(data) != "0" {
		return fmt.Errorf("%s has no unit; write %[1]ss for seconds or %[1]sm for minutes", data)
	}

	parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(data), " ", "")))
	if err != nil {
		return fmt.Errorf("%q is not a duration; write it like 90s, 10m or 1h30m", data)
	}
	if parsed <= 0 || parsed > maxDuration {
		return fmt.Errorf("%s is out of range; use more than 0 and at most 720h", data)
	}
	*d = Duration(parsed)
	return nil
}

// DurationOrZero is a Duration that may also be zero, to turn something off.
type DurationOrZero time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *DurationOrZero) UnmarshalText(data []byte) error {
	parsed, err := time.ParseDuration(string(data))
	if err == nil && parsed == 0 {
		*d = 0
		return nil
	}
	return (*Duration)(d).UnmarshalText(data)
}
