package ssh

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestTeamKeysAreAddedAndRemovedBesideTheHostsOwn(t *testing.T) {
	f := newFixture(t)
	server := f.useOpenSSH()
	original := contentOf(t, server.AuthorizedKeys())
	_, colleague, err := simhost.NewKey()
	require.NoError(t, err)
	want := f.newCluster(f.newTask())
	want.KeySets = map[digest.Digest][]string{"team": {colleague}}
	syncTo := func(set digest.Digest) bool {
		request := protocol.TeamKeysRequest{Target: f.target, Cluster: "shop", Desired: f.putJSON(want), KeySet: set}
		changed, err := f.teamKeys.sync(t.Context(), request)
		require.NoError(t, err)
		return changed
	}

	assert.True(t, syncTo("team"))
	assert.Contains(t, contentOf(t, server.AuthorizedKeys()), colleague)
	assert.False(t, syncTo("team"))
	assert.True(t, syncTo(""))
	assert.Equal(t, original, contentOf(t, server.AuthorizedKeys()))
}
