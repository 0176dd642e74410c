package text

import (
	"encoding/json"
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

func TestTail(t *testing.T) {
	for _, c := range []struct {
		log          string
		lines, limit int
		want         string
	}{
		{"a\nb\nc\n", 2, 100, "b\nc"},
		{"a\nb\nc", 3, 100, "a\nb\nc"},
		{"\nb", 1, 100, "b"},
		{"first\nsecond\nthird", 9, 10, "third"},
		{"ééééé", 9, 5, "éé"},
		{"\x1b[31mred\x1b[0m\x07\r\n10%\r99%", 9, 100, "red\n10%\n99%"},
		{"", 9, 9, ""},
	} {
		assert.Equal(t, c.want, Tail(c.log, c.lines, c.limit), "%q", c.log)
	}
}

func TestLimitsHoldInJSON(t *testing.T) {
	hostile := strings.Repeat("<\"\xff\x00\u2028", 500)
	for _, bounded := range []string{Line(hostile, 100), Tail(hostile, 5, 100)} {
		encoded, err := json.Marshal(bounded)
		require.NoError(t, err)
		assert.InDelta(t, 97, len(encoded), 5)
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		10 * time.Minute: "10m", time.Hour: "1h", 90 * time.Second: "1m30s", 1234 * time.Millisecond: "1.2s", 20 * time.Second: "20s", 0: "0s",
	} {
		assert.Equal(t, want, Duration(d).String())
	}
}
