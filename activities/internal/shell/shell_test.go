package shell

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func runLocally(ctx context.Context, t *testing.T, call Call) (Response, error) {
	t.Helper()
	return Shell{LocalDir: t.TempDir()}.Run(ctx, sshtarget.Target{Local: true, Dir: "web"}, call)
}

func TestAScriptGetsItsArgumentsAndInputAndRespondsAfterAnyNoise(t *testing.T) {
	source := "# A comment.\n\n\tprintf 'Welcome, %9000s' ''\nsay found \"${1##*/}\"\nprintf '%s|' \"$2\"\ncat\n"
	response, err := runLocally(t.Context(), t, Call{
		Script:      NewScript(source),
		WithWorkDir: true,
		Args:        []string{"it's $HOME"},
		Stdin:       strings.NewReader("first\n.\nlast"),
	})
	require.NoError(t, err)
	assert.Equal(t, Status{"found", "web"}, response.Status)
	assert.Equal(t, "it's $HOME|first\n.\nlast", string(response.Payload))
}

func TestAScriptThatDoesNotRespondIsClassified(t *testing.T) {
	for _, test := range []struct {
		name, source string
		kind         failure.Kind
		message      string
	}{
		{"it fails with a message", "fail no room\n", failure.Permanent, "the host said: no room"},
		{"sudo refuses", "fail sudo: a password is required\n", failure.Permanent, "set ssh.sudo_password"},
		{"it fails silently", "exit 3\n", failure.Permanent, "ended with status 3"},
		{"it is killed", "kill -KILL $$\n", failure.Unreachable, "the connection was lost"},
		{"its payload is cut off", "say log\nexit 1\n", failure.Unreachable, "broke off"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := runLocally(t.Context(), t, Call{Script: NewScript(test.source)})
			require.ErrorContains(t, err, test.message)
			assert.Equal(t, test.kind, failure.KindOf(err))
		})
	}
}

func TestOnlyAReadOnlyCallRunsBehindAClosedFence(t *testing.T) {
	lost := errors.New("another worker has the activity")
	ctx := fence.WithCheck(t.Context(), func(context.Context) error { return lost })
	script := NewScript("say ran\n")

	_, err := runLocally(ctx, t, Call{Script: script})
	require.ErrorIs(t, err, lost)
	_, err = runLocally(ctx, t, Call{Script: script, ReadOnly: true})
	require.NoError(t, err)
}

func TestALocalScriptGetsNoneOfSlipwaysCredentials(t *testing.T) {
	isPassedOn := map[string]bool{
		"DEPLOY_REGION":             true,
		"SLIPWAY_STATE_DIR":         true,
		"HCLOUD_TOKEN":              false,
		"SLIPWAY_BACKUP_PASSPHRASE": false,
		"SLIPWAY_KEY_FILE":          false,
		"TEMPORAL_API_KEY":          false,
		"SOPS_AGE_KEY":              false,
	}
	for name := range isPassedOn {
		t.Setenv(name, "set")
	}

	for name, want := range isPassedOn {
		response, err := runLocally(t.Context(), t, Call{Script: NewScript("say value \"$" + name + "\"\n")})
		require.NoError(t, err)
		assert.Equal(t, want, response.Status.Detail() == "set", name)
	}
}

func TestALocalTargetIsRefusedWithoutALocalDir(t *testing.T) {
	_, err := Shell{}.Run(t.Context(), sshtarget.Target{Local: true}, Call{})
	assert.ErrorContains(t, err, "--allow-local")
}

func TestSudoIsUsedOnlyIfTheUserIsNotRoot(t *testing.T) {
	for user, want := range map[string]bool{"deploy": true, "root": false} {
		target := AsRoot(sshtarget.Target{Hop: sshtarget.Hop{User: user}})
		assert.Equal(t, want, strings.HasPrefix(Call{}.commandLine(target), "exec sudo -n sh -c "), user)
	}
}
