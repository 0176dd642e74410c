package text

import (
	"strings"
	"time"
)

// Duration is a time.Duration that is written like "10m" in JSON, so that people can read it in workflow histories.
type Duration time.Duration

// String formats the duration for people: the longer it is, the more it is rounded. MarshalText does not round.
func (d Duration) String() string {
	exact := time.Duration(d)
	switch {
	case exact >= 10*time.Second:
		exact = exact.Round(time.Second)
	case exact >= time.Second:
		exact = exact.Round(100 * time.Millisecond)
	default:
		exact = exact.Round(time.Millisecond)
	}
	return trimZeroUnits(exact)
}

// trimZeroUnits formats d without trailing units that are zero, so 1h0m0s becomes 1h.
func trimZeroUnits(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(trimZeroUnits(time.Duration(d))), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(data []byte) error {
	parsed, err := time.ParseDuration(string(data))
	*d = Duration(parsed)
	return err
}
