package shell

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheReasonAfterALongOutputIsKept(t *testing.T) {
	var output endsBuffer
	for _, part := range []string{"start", strings.Repeat("x", 10000), strings.Repeat("x", 100), "the reason"} {
		_, _ = output.Write([]byte(part))
	}
	assert.Regexp(t, "^startx+the reason$", output.String())
	assert.Len(t, output.String(), 4096)
}
