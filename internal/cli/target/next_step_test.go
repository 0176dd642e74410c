package target

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheApplyHintNamesTheSameSpecFiles(t *testing.T) {
	assert.Equal(t, "slipway apply --check, then slipway apply", Specs{}.ApplyHint())
	assert.Equal(t,
		"slipway apply -f a.yaml -f 'b c.yaml' --check, then slipway apply -f a.yaml -f 'b c.yaml'",
		Specs{Files: []string{"a.yaml", "b c.yaml"}}.ApplyHint())
}
