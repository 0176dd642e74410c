package ssh

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// readLog returns a page of the log of the attempt my-db/1, and its text.
func (f *fixture) readLog(offset int64, lastLines int) (protocol.LogPage, string) {
	page, err := f.hosts.readLog(f.t.Context(), protocol.LogRequest{
		Target:    f.target,
		AttemptID: "my-db/1",
		Cluster:   "shop",
		Server:    "web",
		Offset:    offset,
		LastLines: lastLines,
		Reader:    f.store.key.Recipient(),
	})
	require.NoError(f.t, err)
	return page, f.open(page.Text)
}

// rememberSecrets gives the server a ledger that has been given the cluster's secrets, and one that has expired.
func (f *fixture) rememberSecrets() {
	refs := []ledger.SecretRef{{ID: "former", Blob: "expired"}, {ID: "current", Blob: f.putCredentials()}}
	f.temporal.setState(protocol.ServerID("shop", "web"), protocol.ServerState{Ledger: ledger.Ledger{SecretRefs: refs}})
}

func TestARunningLogIsReadInWholeLinesAndMasked(t *testing.T) {
	f := newFixture(t)
	f.rememberSecrets()
	page, _ := f.readLog(0, 0)
	assert.True(t, page.Missing)

	f.write("shop/web/attempts/my-db/1/log", "first the-secret\nsecond the-se")
	page, content := f.readLog(0, 0)
	assert.Equal(t, "first ***\n", content)
	assert.False(t, page.Ended)

	f.write("shop/web/attempts/my-db/1/log", "first the-secret\nsecond the-secret\nlast")
	f.write("shop/web/attempts/my-db/1/exit", "exited 0 boot\n")
	page, content = f.readLog(page.Next, 0)
	assert.Equal(t, "second ***\nlast", content)
	assert.True(t, page.Ended)

	_, content = f.readLog(0, 1)
	assert.Equal(t, "last", content)
}

func TestAPageNeverEndsInsideASecret(t *testing.T) {
	f := newFixture(t)
	f.rememberSecrets()
	padding := strings.Repeat("x", logPageSize-4)
	f.write("shop/web/attempts/my-db/1/log", padding+"the-secret\n")

	page, first := f.readLog(0, 0)
	require.True(t, page.More)
	page, second := f.readLog(page.Next, 0)
	assert.False(t, page.More)
	assert.Equal(t, "***\n", strings.TrimPrefix(first+second, padding))
}
