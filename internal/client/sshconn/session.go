package sshconn

import (
	"context"
	"net"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/internal/base/hostkey"
)

// Session is an SSH session on a pooled connection.
type Session struct {
	*ssh.Session
	pool *Pool
	conn *connection
}

// HostKeys returns the keys that the host and its bastions have presented, in the order of Hop.Bastions.
func (s *Session) HostKeys() (host hostkey.Key, bastions []hostkey.Key) {
	for via := s.conn.via; via != nil; via = via.via {
		bastions = append(bastions, hostkey.PlainKeyOf(via.hostKey))
	}
	return hostkey.PlainKeyOf(s.conn.hostKey), bastions
}

// Release ends the session. abandoned must be true if its command may still be running.
//
// OpenSSH counts a session until its command ends. A connection with an abandoned session therefore has less room
// than the pool thinks, and is not used again.
func (s *Session) Release(abandoned bool) {
	if abandoned {
		s.pool.evictConnection(s.conn)
	}
	_ = s.Close() // It fails for a session that has already ended.
	s.pool.release(s.conn)
}

// Dial has the session's host connect to an address. Do not use the result after the session is released.
func (s *Session) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return s.conn.client.DialContext(ctx, network, address)
}

// SFTP uses the session for SFTP, as the login user. Releasing the session ends the client too.
func (s *Session) SFTP() (*sftp.Client, error) {
	stdin, err := s.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := s.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.RequestSubsystem("sftp"); err != nil {
		return nil, err
	}
	return sftp.NewClientPipe(stdout, stdin, sftp.UseConcurrentWrites(true))
}
