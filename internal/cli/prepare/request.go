// Package prepare builds the request for a run from a command's flags and from what is on the operator's machine: the
// spec, task folders, SSH keys and secrets. It starts nothing; package runner does that.
//
// Start with Request and Request.Store, and then ForApply in apply.go. The other files each build the request of
// another operation.
package prepare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/commands"
)

// Request is the request for a run, together with what has to be stored in Temporal before the run can start.
type Request struct {
	protocol.Request
	// Bundle is the spec with its keys and secrets. It is nil for a request that needs no spec, such as a destroy.
	Bundle *bundle.Bundle
	// Selected has the indexes of the bundle's selected servers.
	Selected dag.Set
	// SaveDirs has, by server and task, the local folder for the files that the task fetches.
	SaveDirs map[[2]string]string
	// SpecEdits are the edits that the spec needs once the run has succeeded.
	SpecEdits []string
	// IsForLater is true if the request is saved to a file, and not run now.
	IsForLater bool
}

// HasHetznerServers reports whether the request involves servers or other resources of the spec at Hetzner.
func (r Request) HasHetznerServers() bool {
	if r.Bundle == nil {
		return false
	}
	want := &r.Bundle.Desired
	if r.SelectsAll() && want.UsesHetzner() {
		return true
	}
	isAtHetzner := func(server desired.Server) bool { return server.Hetzner != nil }
	return slices.ContainsFunc(dag.Pick(r.Selected, want.Servers), isAtHetzner)
}

// Store stores the desired state, the task folders and the encrypted credentials in Temporal. It returns the request
// with the digest of those credentials. Each call encrypts them anew, and so gives another digest.
func (r Request) Store(ctx context.Context, c *target.Cluster) (protocol.Request, error) {
	recipient, err := c.Session.Recipient(ctx)
	if err != nil {
		return protocol.Request{}, err
	}
	options := bundle.SealOptions{
		Recipient: recipient,
		Token:     c.Settings.HetznerToken,
		Endpoint:  c.Settings.HetznerEndpoint,
	}

	stored := r.Request
	if r.Bundle == nil {
		stored.Credentials, err = r.storeToken(ctx, c, options)
	} else {
		stored.Credentials, err = r.storeBundle(ctx, c, options)
	}
	return stored, err
}

// StoreAndPlan stores the request, and has a worker plan it. It starts no run.
func (r Request) StoreAndPlan(ctx context.Context, c *target.Cluster) (commands.Plan, error) {
	stored, err := r.Store(ctx, c)
	if err != nil {
		return commands.Plan{}, err
	}
	return c.Commands.Plan(ctx, stored)
}

func (r Request) storeBundle(
	ctx context.Context, c *target.Cluster, options bundle.SealOptions,
) (digest.Digest, error) {
	want := &r.Bundle.Desired
	options.Timeout = want.Hetzner.Timeout

	// The token is stored only if the run has a use for it.
	usesHetzner := want.UsesHetzner() || want.Services.NeedHetznerToken() || c.State.Project.IsBound()
	if !usesHetzner || r.Operation == cluster.Converge {
		options.Token = ""
	}

	// The cluster keeps its applied desired state stored, so that need not be stored again. A request for later does
	// store it, to renew its lease, since the cluster may have moved on by then.
	alreadyStored := c.State.UnlessDestroyed().Desired
	if r.IsForLater {
		alreadyStored = ""
	}
	return r.Bundle.Store(ctx, c.Blobs, options, alreadyStored)
}

// storeToken is for a request without a spec, which uses credentials that were stored earlier. It stores them again
// with this command's Hetzner token, which may be newer. If no token is needed, it changes nothing.
func (r Request) storeToken(ctx context.Context, c *target.Cluster, options bundle.SealOptions) (digest.Digest, error) {
	isAtHetzner := func(member cluster.Member) bool { return member.Hetzner }
	usesHetzner := c.State.Project.IsBound() || slices.ContainsFunc(c.State.Roster, isAtHetzner)
	mayNeedToken := usesHetzner || r.WorksWithoutState()
	if options.Token == "" || !mayNeedToken {
		return r.Credentials, nil
	}

	earlier, err := c.Blobs.Credentials(ctx, r.Cluster, cmp.Or(r.Credentials, c.State.UnlessDestroyed().Credentials))
	if err != nil {
		return "", errors.New(failure.Message(err))
	}
	// A saved plan that was stored without a token has no use for one.
	if r.Operation.WorksFromDesired() && earlier.Hetzner.Token == "" {
		return r.Credentials, nil
	}
	return bundle.StoreToken(ctx, c.Blobs, r.Cluster, earlier, options)
}

// BundleOperator returns what package bundle may get from the person who gave the command.
func BundleOperator(connector *target.Connector) bundle.Operator {
	operator := bundle.Operator{AgentSocket: connector.Settings.AgentSocket}
	if connector.Console.IsInteractive() {
		operator.AskPassphrase = connector.Console.AskPassphrase
	}
	return operator
}
