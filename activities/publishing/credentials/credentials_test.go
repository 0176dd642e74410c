package credentials

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
)

func run(t *testing.T, env *activitytest.Env, request publish.Request, operation Operation) (publish.Outcome, error) {
	resolver := Resolver{Blobs: env.Blobs, Key: env.Key, Hetzner: env.HetznerClients}
	request.Owner = activitytest.Owner()
	return activitytest.Run(t, func(ctx context.Context, request publish.Request) (publish.Outcome, error) {
		return resolver.Do(ctx, request, operation)
	}, request)
}

func TestFallingBackToOtherCredentials(t *testing.T) {
	env := activitytest.New(t)
	store := func(name string) digest.Digest { return env.StoreCredentials("", map[string]string{"key": name}) }
	request := publish.Request{
		Credentials:         store("own"),
		NewestCredentials:   store("newest"),
		PreviousCredentials: store("previous"),
	}
	denied := func(name string) error { return Denied("%s is denied", name) }

	tests := map[string]struct {
		// results has the error for each set of credentials. Any other set works.
		results      map[string]error
		wantTried    []string
		wantError    string
		wantPrevious bool
	}{
		"its own work": {wantTried: []string{"own"}},
		"an error that is no denial": {
			results:   map[string]error{"own": errors.New("it is full")},
			wantTried: []string{"own"},
			wantError: "it is full",
		},
		"they have been rotated": {
			results:   map[string]error{"own": denied("own")},
			wantTried: []string{"own", "newest, perhaps foreign"},
		},
		"the last apply brought wrong ones": {
			results:      map[string]error{"own": denied("own"), "newest": denied("newest")},
			wantTried:    []string{"own", "newest, perhaps foreign", "previous"},
			wantPrevious: true,
		},
		"all are denied": {
			results:   map[string]error{"own": denied("own"), "newest": denied("newest"), "previous": denied("previous")},
			wantTried: []string{"own", "newest, perhaps foreign", "previous"},
			wantError: "newest is denied",
		},
		"the only ones that work are for another project": {
			results:   map[string]error{"own": denied("own"), "newest": ErrNotVisible, "previous": denied("previous")},
			wantTried: []string{"own", "newest, perhaps foreign", "previous"},
			wantError: "the credentials that it was published with are refused, and the newest credentials do not see it",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var tried []string
			outcome, _ := run(t, env, request, func(set Set, _ *publish.Outcome) error {
				secret, err := set.Secret("key")
				assert.NoError(t, err)
				label := secret
				if set.MayBeForeign {
					label += ", perhaps foreign"
				}
				tried = append(tried, label)
				return test.results[secret]
			})

			assert.Equal(t, test.wantTried, tried)
			assert.Equal(t, test.wantError, outcome.Error)
			assert.Equal(t, test.wantPrevious, outcome.UsedPreviousCredentials)
		})
	}
}

func TestAFailureHasAKindAndCarriesTheOutcome(t *testing.T) {
	env := activitytest.New(t)
	tests := map[string]struct {
		err             error
		wantKind        failure.Kind
		wantUnsupported bool
	}{
		"unclassified": {errors.New("it failed"), failure.Permanent, false},
		"denied":       {Denied("it failed"), failure.Permanent, false},
		"unsupported":  {Unsupported("it failed"), failure.Permanent, true},
		"an outage":    {failure.Unreachable.Errorf("it failed"), failure.Unreachable, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := run(t, env, publish.Request{}, func(_ Set, outcome *publish.Outcome) error {
				outcome.ID = "7"
				return test.err
			})

			want := publish.Outcome{ID: "7", Error: "it failed", Unsupported: test.wantUnsupported}
			assert.Equal(t, test.wantKind, failure.KindOf(err))
			assert.Equal(t, want, failure.DetailOf[publish.Outcome](err))
		})
	}
}

func TestATokenThatDoesNotWorkIsDeniedByItsName(t *testing.T) {
	env := activitytest.New(t)
	request := publish.Request{Credentials: env.StoreCredentials("wrong", map[string]string{"dns": "wrong too"})}

	for secretName, want := range map[string]string{
		"":        "check HCLOUD_TOKEN",
		"dns":     "check the token dns",
		"missing": "the token missing is not among the stored credentials",
	} {
		var operationErr error
		_, err := run(t, env, request, func(set Set, _ *publish.Outcome) error {
			project, err := set.HetznerProject(secretName)
			if err == nil {
				_, err = project.Server.All(t.Context())
				err = project.Classify("listing", err)
			}
			operationErr = err
			return err
		})

		require.ErrorContains(t, err, want)
		assert.True(t, isDenied(operationErr), secretName)
	}
}
