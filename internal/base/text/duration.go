package text

import (
	"strings"
	"time"
)

// Duration is a time.Duration that reads "10m" in JSON, for people who browse histories.
type Duration time.Duration

// String rounds to what matters at that scale, and leaves out zero units.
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
