package sshconn

import (
	"errors"

	"github.com/pkg/sftp"
)

// SFTP uses the session for SFTP, as the login user. Releasing the session ends that too.
func (s *Session) SFTP() (*sftp.Client, error) {
	stdin, inErr := s.StdinPipe()
	stdout, outErr := s.StdoutPipe()
	if err := errors.Join(inErr, outErr, s.RequestSubsystem("sftp")); err != nil {
		return nil, err
	}
	return sftp.NewClientPipe(stdout, stdin, sftp.UseConcurrentWrites(true))
}
