package sshconn

import (
	"context"
	"net"
)

// Dial has the session's host connect to an address. The connection lasts no longer than the session.
func (s *Session) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return s.conn.client.DialContext(ctx, network, address)
}
