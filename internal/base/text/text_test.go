package text

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShellQuoteRoundTrips(t *testing.T) {
	for _, s := range []string{"", "it's", `$(id) "x" \ *`, "`id`", "a\nb\n", "-n", "ü\xff"} {
		echoed, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+ShellQuote(s)).Output()
		require.NoError(t, err)
		assert.Equal(t, s, string(echoed))
	}
}

func TestListCountsWhatItLeavesOut(t *testing.T) {
	names := strings.Split("abcdefghijkl", "")
	assert.Equal(t, "a, b", List(names[:2]))
	assert.Equal(t, "a, b, c, d, e, f, g, h, i, j and 2 more", List(names))
}

func TestDurationIsRoundedForPeople(t *testing.T) {
	for duration, want := range map[time.Duration]string{
		0:                       "0s",
		1234 * time.Millisecond: "1.2s",
		20 * time.Second:        "20s",
		90 * time.Second:        "1m30s",
		10 * time.Minute:        "10m",
		time.Hour:               "1h",
	} {
		assert.Equal(t, want, Duration(duration).String())
	}
}
