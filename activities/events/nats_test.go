package events

import (
	"net"
	"os/exec"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// startNATS starts a server on loopback that takes the token s3cret, and returns a connection to it.
func startNATS(t *testing.T) *nats.Conn {
	ip, number := sshd.Address()
	port := strconv.Itoa(number)
	server := exec.CommandContext(t.Context(), peer.Find(t, "nats-server"),
		"-a", ip, "-p", port, "--auth", "s3cret", "--jetstream", "--store_dir", t.TempDir())
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The end of the test's context has killed it.

	var conn *nats.Conn
	peer.Await(t, "NATS to listen", func() bool {
		var err error
		conn, err = nats.Connect(net.JoinHostPort(ip, port), nats.Token("s3cret"))
		return err == nil
	})
	t.Cleanup(conn.Close)
	return conn
}

func TestNATSGetsEachEventUnderItsSubject(t *testing.T) {
	conn := startNATS(t)
	subscription, err := conn.SubscribeSync("slipway.>")
	require.NoError(t, err)
	require.NoError(t, conn.Flush())
	sink := desired.EventSink{NATS: true, URL: conn.ConnectedUrl()}

	require.ErrorIs(t, sendToNATS(t.Context(), sink, "wrong", sampleEvents()), nats.ErrAuthorization)
	require.NoError(t, sendToNATS(t.Context(), sink, "s3cret", sampleEvents()))
	for _, want := range []string{"slipway.shop.run.started", "slipway.shop.task.failed"} {
		message, err := subscription.NextMsgWithContext(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, message.Subject)
	}
}

func TestJetStreamStoresARepeatedEventOnce(t *testing.T) {
	conn := startNATS(t)
	sink := desired.EventSink{NATS: true, URL: conn.ConnectedUrl(), JetStream: true}
	require.ErrorIs(t, sendToNATS(t.Context(), sink, "s3cret", sampleEvents()), jetstream.ErrNoStreamResponse)

	streams, err := jetstream.New(conn)
	require.NoError(t, err)
	stream, err := streams.CreateStream(t.Context(), jetstream.StreamConfig{Name: "all", Subjects: []string{"slipway.>"}})
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, sendToNATS(t.Context(), sink, "s3cret", sampleEvents()))
	}

	info, err := stream.Info(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 2, info.State.Msgs)
}
