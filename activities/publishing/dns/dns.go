// Package dns brings one name to its goal, in a Hetzner zone or by RFC 2136.
package dns

import (
	"context"
	"strings"

	"github.com/slipway/slipway/activities/publishing/credentials"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// backend is one name at one provider, for the length of one order.
type backend interface {
	// read returns the name's A, AAAA and CNAME sets, and where they are.
	read(ctx context.Context) (sets []publish.RecordSet, id string, err error)
	write(ctx context.Context, step publish.RecordStep) error
	// open makes the zone if it is missing, and close removes it if it is the cluster's and has no more use.
	// Both note what they do in the outcome.
	open(ctx context.Context, outcome *publish.Outcome) error
	close(ctx context.Context, outcome *publish.Outcome) error
}

// Zones carries out orders.
type Zones struct{ Vault credentials.Vault }

// Point reads a name's records, and writes what differs. Its outcome counts also if it fails.
func (z Zones) Point(ctx context.Context, order publish.RecordRequest) (publish.Outcome, error) {
	return z.Vault.Carry(ctx, order.Request, func(access credentials.Access, outcome *publish.Outcome) error {
		chosen, err := choose(access, order)
		if err != nil {
			return err
		}
		sets, id, err := chosen.read(ctx)
		switch {
		case err != nil:
			return err
		case access.Stopgap && (id == "" || order.ID != "" && id != order.ID):
			return credentials.ErrUnproven
		// Another zone of this name has taken the place of the one that had the record.
		case order.Delete && order.ID != "" && id != order.ID:
			return nil
		}
		outcome.ID, outcome.Addresses = id, publish.OwnValues(sets)
		outcome.Found = len(outcome.Addresses) > 0
		if !order.Delete {
			if err := chosen.open(ctx, outcome); err != nil {
				return err
			}
		}
		if err := reconcile(ctx, chosen, order, sets, outcome); err != nil || !order.LastInZone {
			return err
		}
		return chosen.close(ctx, outcome)
	})
}

func choose(access credentials.Access, order publish.RecordRequest) (backend, error) {
	zone := order.Record.Zone
	if zone.Provider == desired.ProviderHetzner {
		project, err := access.Hetzner(zone.Secret)
		return &hetzner{order: order, api: project}, err
	}
	secret, err := access.Secret(zone.Secret)
	return &rfc2136{order: order, secret: secret}, err
}

func reconcile(ctx context.Context, b backend, order publish.RecordRequest, sets []publish.RecordSet, outcome *publish.Outcome) error {
	steps, err := order.Goal.Steps(sets)
	var done []string
	for _, step := range steps {
		if !order.DryRun {
			outcome.MayHaveWritten = true
			failure := b.write(ctx, step)
			if failure != nil {
				err = failure
				break
			}
		}
		sets, done = step.Apply(sets), append(done, step.String())
	}
	if len(done) == 0 {
		return err
	}
	// Being withdrawn for want of healthy instances is a change: the name stays in the spec, and comes back.
	change := publish.Change{Kind: publish.KindRecord, Name: order.Record.FullName(), Action: publish.Update, Detail: strings.Join(done, "; ")}
	if order.Delete {
		change.Action, change.Detail = publish.Delete, strings.Join(outcome.Addresses, " ")
	} else if !outcome.Found {
		change.Action = publish.Create
	}
	outcome.Addresses, outcome.Changes = publish.OwnValues(sets), append(outcome.Changes, change)
	return err
}
