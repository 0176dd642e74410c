package events

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
)

// sendToNATS returns once the server has received all the events or, with JetStream, has stored them.
func sendToNATS(ctx context.Context, sink desired.EventSink, secret string, events []protocol.Event) error {
	conn, err := nats.Connect(sink.URL, natsOptions(sink, secret)...)
	if err != nil {
		return err
	}
	defer conn.Close()

	for _, event := range events {
		message, err := natsMessage(event)
		if err != nil {
			return err
		}

		if sink.JetStream {
			err = publishToStream(ctx, conn, message)
		} else {
			err = conn.PublishMsg(message)
		}
		if err != nil {
			return err
		}
	}

	if err := conn.FlushTimeout(requestTimeout); err != nil {
		return err
	}
	// The server reports a subject that is not allowed only after the message has been sent.
	return conn.LastError()
}

func natsOptions(sink desired.EventSink, secret string) []nats.Option {
	options := []nats.Option{
		nats.Name("slipway"),
		nats.Timeout(requestTimeout),
		// Temporal does the retrying.
		nats.NoReconnect(),
		// The default handler prints to stderr. sendToNATS gets the same errors from LastError.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}

	isCredentialsFile := strings.Contains(secret, "BEGIN NATS USER JWT")
	switch {
	case sink.User != "":
		options = append(options, nats.UserInfo(sink.User, secret))
	case isCredentialsFile:
		options = append(options, nats.UserCredentialBytes([]byte(secret)))
	case secret != "":
		options = append(options, nats.Token(secret))
	}

	config := tlsConfig(sink)
	if config != nil {
		options = append(options, nats.Secure(config))
	}
	return options
}

// natsMessage puts the event's ID into the header by which JetStream drops duplicates.
func natsMessage(event protocol.Event) (*nats.Msg, error) {
	body, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	return &nats.Msg{
		Subject: event.Subject(),
		Header:  nats.Header{nats.MsgIdHdr: {event.ID}},
		Data:    body,
	}, nil
}

// publishToStream waits for the stream's acknowledgement.
func publishToStream(ctx context.Context, conn *nats.Conn, message *nats.Msg) error {
	streams, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	_, err = streams.PublishMsg(ctx, message)
	return err
}
