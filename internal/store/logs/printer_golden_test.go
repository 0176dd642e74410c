package logs

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Scripts read these lines. Fields may be added.
func TestJSONLinesKeepTheirFields(t *testing.T) {
	const stored = `{"server": "a", "task": "app", "attempt": 2, "line": "text"}`
	var from source
	require.NoError(t, json.Unmarshal([]byte(stored), &from))
	var out bytes.Buffer
	require.NoError(t, Printer{JSON: true}.line(&out, from, "text\n"))
	var before, after map[string]any
	require.NoError(t, json.Unmarshal([]byte(stored), &before))
	require.NoError(t, json.Unmarshal(out.Bytes(), &after))
	assert.Subset(t, after, before)
}
