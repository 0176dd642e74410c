package syncing

import (
	"context"
	"fmt"
	"slices"

	"go.temporal.io/sdk/activity"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	atOnce = 32
	// atOnceByBastion is as many handshakes as a bastion is given. Waiting for a turn there would count against a host.
	atOnceByBastion = 8
)

// visit is a look at a server, and what the activity has to hand for it.
type visit struct {
	*drift.ServerCheck
	index     int
	state     *protocol.ServerState
	questions []*question
}

func each[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

// syncServers does it all in one activity, so that a sync's history does not grow with the number of tasks.
func (a *activities) syncServers(ctx context.Context, batch protocol.SyncBatch) (synced protocol.SyncBatchResult, err error) {
	state, err := a.current(ctx, batch.Basis)
	if err != nil {
		return synced, err
	}
	members := state.Roster[batch.From:batch.To]
	servers, err := a.servers(ctx, state.Cluster, members)
	if err != nil {
		return synced, err
	}
	var visits []*visit
	for i := range servers {
		server, index := &servers[i], batch.From+i
		if !server.IsBusySince(batch.Basis) {
			visits = append(visits, &visit{ServerCheck: drift.NewServerCheck(server.DriftRecord(members[i]), index, batch.ProviderStates, batch.Options), index: index, state: server})
		}
	}
	a.logIn(ctx, visits)
	if err := a.probeAll(ctx, protocol.KubeRef{Cluster: state.Cluster, Desired: state.Desired, Credentials: state.Credentials}, visits, batch.SkipSSH); err != nil {
		return synced, err
	}
	// This also keeps a look that was cut short from being taken for an answer.
	if _, err := a.current(ctx, batch.Basis); err != nil {
		return synced, err
	}
	if err := each(ctx, atOnce, visits, func(ctx context.Context, v *visit) error { return a.tell(ctx, batch, v) }); err != nil {
		return synced, err
	}
	announced := state.OpenFindings()
	for _, v := range visits {
		if v.ServerCheck != nil {
			synced.Cleared = append(synced.Cleared, v.cleared(announced)...)
			synced.Report.Merge(v.Report)
			synced.Observed.Set(v.index, v.ObservedState())
		}
	}
	synced.Report.Totals.Busy = len(servers) - synced.Report.Totals.Servers
	return synced, nil
}

func (a *activities) logIn(ctx context.Context, visits []*visit) {
	limit := atOnce
	if slices.ContainsFunc(visits, func(v *visit) bool { return v.state.Host.SSH.Bastion != nil }) {
		limit = atOnceByBastion
	}
	_ = each(ctx, limit, visits, func(ctx context.Context, v *visit) error { // Each fault goes to its own look.
		if !v.NeedsLogin() {
			return nil
		}
		fault := ""
		if err := a.hosts.CheckLogin(ctx, v.state.Target()); err != nil {
			fault = failure.Message(err)
		}
		v.RecordLogin(fault)
		return nil
	})
}

func (a *activities) probeAll(ctx context.Context, ref protocol.KubeRef, visits []*visit, skipSSH bool) error {
	var all []*question
	for _, v := range visits {
		for _, entry := range v.TasksToProbe() {
			v.questions = append(v.questions, &question{server: v.state, entry: entry})
		}
		all = append(all, v.questions...)
	}
	if err := a.askKubernetes(ctx, ref, all); err != nil {
		return err
	}
	nonce := activity.GetInfo(ctx).WorkflowExecution.RunID
	return each(ctx, atOnce, visits, func(ctx context.Context, v *visit) error {
		for _, q := range v.questions {
			if !skipSSH || q.task.Local {
				if err := a.askScript(ctx, q, nonce); err != nil {
					return err
				}
			}
			v.RecordAnswer(q.entry, q.answer)
		}
		return nil
	})
}

// tell passes on what is new, if anything is. It drops the look at a server that a run has got to first.
func (a *activities) tell(ctx context.Context, batch protocol.SyncBatch, v *visit) error {
	news, changed := v.Observation()
	if !changed {
		return nil
	}
	id := protocol.ServerID(v.state.Cluster, v.state.Name)
	err := a.update(ctx, id, protocol.ObservedUpdate, protocol.SyncObservation{Basis: batch.Basis, Observation: news})
	switch {
	case failure.KindOf(err) == failure.Superseded:
		v.ServerCheck = nil
	case entity.IsNotFound(err):
		v.Report.AddErrors(fmt.Sprintf("the workflow %s was terminated, so what is new there is not recorded; the next apply starts it again", id))
	case err != nil:
		return err
	case !batch.SkipSSH:
		a.mark(ctx, v, news)
	}
	return nil
}

// mark leaves a completion marker for each confirmed task that has none, from which its state could be recovered.
func (a *activities) mark(ctx context.Context, v *visit, news drift.Observation) {
	marks := protocol.WriteMarkersRequest{Target: v.state.Target()}
	for _, answer := range news.Answers {
		entry := v.state.Entry(answer.Task)
		if answer.Readiness != ledger.Ready {
			continue
		}
		switch {
		case entry.Incomplete:
			marks.Tasks, marks.Content = append(marks.Tasks, entry.Task), append(marks.Content, ledger.IncompleteContent)
		case !entry.WasCompleted():
			marks.Tasks, marks.Content = append(marks.Tasks, entry.Task), append(marks.Content, entry.Origin.Content)
		case entry.LostMarker():
			marks.Tasks, marks.Content = append(marks.Tasks, entry.Task), append(marks.Content, entry.Content)
		}
	}
	if len(marks.Tasks) == 0 {
		return
	}
	if err := a.hosts.WriteMarkers(ctx, marks); err != nil {
		v.Report.AddErrors(fmt.Sprintf("the ledger of %s is up to date, but not its markers in %s/done: %s", v.state.Name, v.state.Dir, failure.Message(err)))
	}
}
