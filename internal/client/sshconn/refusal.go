package sshconn

import (
	"net"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/sshtarget"
)

// IsLoginRefused reports whether this very host has refused the login, and not a bastion in front of it.
func IsLoginRefused(err error, hop sshtarget.Hop) bool {
	address := net.JoinHostPort(hop.Address, strconv.Itoa(hop.Port))
	return err != nil && strings.Contains(err.Error(), "authentication failed for "+hop.User+"@"+address)
}
