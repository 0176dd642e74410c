package ssh

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

func TestAFingerprintIsSaltedAndThenKeyed(t *testing.T) {
	a, e := &activities{}, firstTry("1-a", op.Install)
	e.Facts = ".Task=1 .Profile=2"
	given := func(password string) resolved {
		return resolved{filled: []desired.Param{{Name: "password", Secret: "env:P", Value: password}}}
	}
	line, err := a.inputsLine(t.Context(), e, given("one"))
	require.NoError(t, err)
	file, valid := parseInputsFile(strings.Fields(e.ID + " " + line))
	require.True(t, valid)
	assert.Equal(t, e.Facts, file.facts)

	again, err := a.inputsLine(t.Context(), e, given("one"))
	require.NoError(t, err)
	assert.NotContains(t, again, file.fingerprint.parts["password"])
	stored := file.fingerprint.keyed("key")
	assert.NotContains(t, stored.String(), file.fingerprint.parts["password"])

	for password, agrees := range map[string]bool{"one": true, "two": false} {
		wanted, err := a.takeFingerprint(t.Context(), e.TaskRef, e.task, given(password), stored.salt)
		require.NoError(t, err)
		assert.Equal(t, agrees, wanted.keyed("key").agreesWith(stored), password)
	}
	for _, damaged := range []string{"", "v1", "v1 salt", "v1 salt,*=12", "v2" + line[2:]} {
		_, valid := parseInputsFile(strings.Fields(e.ID + " " + damaged))
		assert.False(t, valid, damaged)
	}
}
