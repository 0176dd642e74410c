package events

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
)

// publishTo returns once the server has all the events or, with JetStream, has stored them.
func publishTo(ctx context.Context, sink desired.EventSink, secret string, events []protocol.Event) error {
	options := []nats.Option{nats.Name("slipway"), nats.Timeout(timeout), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})}
	switch {
	case sink.User != "":
		options = append(options, nats.UserInfo(sink.User, secret))
	case strings.Contains(secret, "BEGIN NATS USER JWT"):
		options = append(options, nats.UserCredentialBytes([]byte(secret)))
	case secret != "":
		options = append(options, nats.Token(secret))
	}
	config := trust(sink)
	if config != nil {
		options = append(options, nats.Secure(config))
	}
	connection, err := nats.Connect(sink.URL, options...)
	if err != nil {
		return err
	}
	defer connection.Close()
	streams, err := jetstream.New(connection, jetstream.WithDefaultTimeout(timeout))
	for i := 0; i < len(events) && err == nil; i++ {
		body, _ := json.Marshal(events[i]) // Plain data always encodes.
		message := &nats.Msg{Subject: events[i].Subject(), Header: nats.Header{nats.MsgIdHdr: {events[i].ID}}, Data: body}
		if sink.JetStream {
			bounded, cancel := context.WithTimeout(ctx, timeout)
			_, err = streams.PublishMsg(bounded, message)
			cancel()
		} else {
			err = connection.PublishMsg(message)
		}
	}
	// A subject that is not allowed is told of only afterwards.
	return cmp.Or(err, connection.FlushTimeout(timeout), connection.LastError())
}
