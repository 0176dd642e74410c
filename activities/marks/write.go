package marks

import (
	"context"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/statemark"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// writeStateMark reads every place before it writes to any. Otherwise a stale copy could write a mark that locks the
// current one out.
func (g *Guard) writeStateMark(
	ctx context.Context, request protocol.StateMarkRequest,
) (protocol.StateMarkResult, error) {
	var result protocol.StateMarkResult
	state, err := entity.Cluster(ctx, g.client, request.Owner.Cluster)
	if err != nil {
		return result, err
	}

	// Read.
	var hosts hostReading
	if statemark.UsesHosts(request.Operation) {
		hosts, err = g.hosts.read(ctx, state, request.Exclude)
		if err != nil {
			return result, err
		}
	}
	usesHetzner := request.Access.Token != ""
	var project *hetznerMarks
	found := statemark.Observation{Hosts: hosts.claimed}
	if usesHetzner {
		project, err = g.readHetzner(ctx, request.Account)
		if err != nil {
			return result, err
		}
		found.HetznerMarks = project.marks()
	}

	// Check.
	overrides := statemark.IgnoresMarks(request.Operation)
	if !overrides {
		if err := found.CheckMarks(state); err != nil {
			return result, failure.Permanent.Wrap(err)
		}
	}

	// The state gets the mark before any place does, so that no crash leaves a mark that the state does not know.
	change := cluster.Change{Nonce: request.Nonce, StateMark: request.Mark}
	if err := entity.RecordChange(ctx, g.client, state, change); err != nil {
		return result, err
	}
	state.Marks = state.Marks.With(request.Mark)
	g.verifications.of(state.Cluster).recordSuccess()

	// Every copy writes in the same order, so the first place decides between two copies that start together.
	if err := g.hosts.write(ctx, hosts, state); err != nil {
		return result, err
	}
	if !usesHetzner {
		// Writing to hosts ignores their errors, and so also a cancellation.
		return result, ctx.Err()
	}
	result.Note, err = project.replace(ctx, state, overrides)
	return result, err
}

// clearStateMarks deletes the marks at Hetzner. The marks on a host go with the cluster's directory there.
func (g *Guard) clearStateMarks(ctx context.Context, account hetzneraccess.Account) (protocol.None, error) {
	if account.Access.Token == "" {
		return protocol.None{}, nil
	}
	project, err := g.readHetzner(ctx, account)
	if err != nil {
		return protocol.None{}, err
	}
	return protocol.None{}, project.delete(ctx, func(ownership.Mark) bool { return true })
}
