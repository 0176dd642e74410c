package target

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const deletionCheckTimeout = 10 * time.Second

// DeletionCheck tells a server that has been deleted at Hetzner from one that merely does not answer. It stays valid
// after the connection to the cluster has been closed.
type DeletionCheck struct {
	token    string
	endpoint string
	state    cluster.State
	// found has Hetzner's answer for each server ID, so that a command which keeps trying asks only once.
	found map[int64]protocol.ProviderState
}

// NewDeletionCheck returns a check that uses the command's Hetzner token, if it has one.
func (c *Cluster) NewDeletionCheck() DeletionCheck {
	return DeletionCheck{
		token:    c.Settings.HetznerToken,
		endpoint: c.Settings.HetznerEndpoint,
		state:    c.State,
		found:    map[int64]protocol.ProviderState{},
	}
}

// Connect calls connect, and replaces its error if the server has been deleted. For a server that is known to be
// deleted it calls nothing, since the address may be someone else's by now.
func (d DeletionCheck) Connect(ctx context.Context, server protocol.ServerState, connect func() error) error {
	if err := CheckNotDeleted(server); err != nil {
		return err
	}
	err := connect()
	kind := failure.KindOf(err)
	mayBeDeleted := server.HetznerID != 0 && (kind == failure.Unreachable || kind == failure.WrongHostKey)
	if !mayBeDeleted {
		return err
	}

	if _, ok := d.found[server.HetznerID]; !ok {
		d.found[server.HetznerID] = d.askHetzner(ctx, server.HetznerID)
	}
	server.ProviderState = d.found[server.HetznerID]
	switch server.ProviderState {
	case protocol.ProviderAbsent:
		return CheckNotDeleted(server)
	case protocol.ProviderUnknown:
		return kind.Errorf("%s; slipway sync finds out whether %s has been deleted", failure.Message(err), server.Name)
	default:
		return err
	}
}

// CheckNotDeleted returns an error if a server's state says that its machine has been deleted at Hetzner.
func CheckNotDeleted(server protocol.ServerState) error {
	if server.ProviderState != protocol.ProviderAbsent || server.HetznerID == 0 {
		return nil
	}
	return failure.Unreachable.Errorf("%s has been deleted at Hetzner (server %d); slipway apply creates a new one",
		server.Name, server.HetznerID)
}

// askHetzner returns ProviderRunning for any server that exists.
func (d DeletionCheck) askHetzner(ctx context.Context, id int64) protocol.ProviderState {
	api, err := d.openAPI()
	// In another project, the server would be missing too.
	if err != nil || d.token == "" || api.TokenHash != d.state.Project.Token {
		return protocol.ProviderUnknown
	}

	ctx, cancel := context.WithTimeout(ctx, deletionCheckTimeout)
	defer cancel()
	found, _, err := api.Server.GetByID(ctx, id)
	switch {
	case err != nil:
		return protocol.ProviderUnknown
	case found == nil:
		return protocol.ProviderAbsent
	default:
		return protocol.ProviderRunning
	}
}

func (d DeletionCheck) openAPI() (hetznerapi.Client, error) {
	key, err := seal.NewKey()
	if err != nil {
		return hetznerapi.Client{}, err
	}
	token, err := key.Recipient().Seal([]byte(d.token))
	if err != nil {
		return hetznerapi.Client{}, err
	}
	access := hetzneraccess.Access{Endpoint: d.endpoint, Token: token}
	account := hetzneraccess.Account{Access: access, Owner: d.state.Owner}
	return hetznerapi.NewClients(key, client.MetricsNopHandler).Open(account)
}
