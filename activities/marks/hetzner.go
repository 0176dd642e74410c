package marks

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/statemark"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const writingMark = "writing the state mark of this run"

// hetznerMarks has a cluster's marks in its Hetzner project, as of the last listing.
//
// A mark is an empty placement group, which costs nothing. A label on a server would not do: the API has no
// conditional write, and a unique name is its only way to let just one of two clients succeed.
type hetznerMarks struct {
	api    hetznerapi.Client
	groups []*hcloud.PlacementGroup
}

func (g *Guard) readHetzner(ctx context.Context, account hetzneraccess.Account) (*hetznerMarks, error) {
	api, err := g.hetznerClients.Open(account)
	if err != nil {
		return nil, err
	}
	project := &hetznerMarks{api: api}
	if err := project.list(ctx); err != nil {
		return nil, err
	}
	return project, nil
}

func (h *hetznerMarks) list(ctx context.Context) error {
	options := h.api.ListOwned()
	options.LabelSelector += "," + ownership.LabelMark
	groups, err := h.api.PlacementGroup.AllWithOpts(ctx, hcloud.PlacementGroupListOpts{ListOpts: options})
	if err != nil {
		return hetznerapi.Classify("reading the mark of the last run", err)
	}
	h.groups = groups
	return nil
}

func (h *hetznerMarks) marks() []ownership.Mark {
	var marks []ownership.Mark
	for _, group := range h.groups {
		marks = append(marks, markOf(group))
	}
	return marks
}

func (h *hetznerMarks) has(mark ownership.Mark) bool { return slices.Contains(h.marks(), mark) }

func markOf(group *hcloud.PlacementGroup) ownership.Mark {
	return ownership.Mark(group.Labels[ownership.LabelMark])
}

// isEmpty reports whether the project has answered that it has neither a mark nor a server of the cluster's.
// The servers tell a destroyed cluster from one whose mark was deleted by hand, or never fitted into the project.
func (h *hetznerMarks) isEmpty(ctx context.Context) bool {
	if len(h.groups) > 0 {
		return false
	}
	servers, _, err := h.api.Server.List(ctx, hcloud.ServerListOpts{ListOpts: h.api.ListOwned()})
	return err == nil && len(servers) == 0
}

// replace makes the state's latest mark the only one. It can be repeated. Unless overrides is set, it fails if it
// finds an unknown mark. It returns a note for the user if the project has no room for a mark.
func (h *hetznerMarks) replace(ctx context.Context, state cluster.State, overrides bool) (note string, err error) {
	own := state.Marks.Latest()
	if !h.has(own) {
		err := h.create(ctx, own)
		if hcloud.IsError(err, hcloud.ErrorCodeResourceLimitExceeded) {
			return h.relabel(ctx, own)
		}
		// If the name is taken, another copy's mark has it, and the listing below shows that mark.
		if err != nil && !hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
			return "", hetznerapi.Classify(writingMark, err)
		}
		if err := h.list(ctx); err != nil {
			return "", err
		}
	}

	// A successful create proves nothing: another copy may be so far ahead that the name has become free again.
	overtaken := statemark.Observation{HetznerMarks: h.marks()}.CheckMarks(state)
	if overtaken != nil && !overrides {
		if err := h.delete(ctx, func(mark ownership.Mark) bool { return mark == own }); err != nil {
			return "", err
		}
		return "", failure.Permanent.Wrap(overtaken)
	}

	if !h.has(own) {
		return "", failure.Unreachable.Errorf("the Hetzner project does not list the state mark of this run yet")
	}
	return "", h.delete(ctx, func(mark ownership.Mark) bool { return mark != own })
}

// nextGroup returns the name and the labels for the mark that follows the listed ones. The name does not depend on
// the mark, so two copies that have read the same listing ask for the same name.
func (h *hetznerMarks) nextGroup(mark ownership.Mark) (name string, labels map[string]string) {
	serial := 1
	for _, group := range h.groups {
		existing, _ := strconv.Atoi(group.Labels[ownership.LabelMarkSerial]) // An unreadable one counts as the lowest.
		serial = max(serial, existing+1)
	}

	name = fmt.Sprintf("slipway-mark-%s-%d", h.api.Owner.UID, serial)
	markLabels := map[string]string{ownership.LabelMark: string(mark), ownership.LabelMarkSerial: strconv.Itoa(serial)}
	return name, h.api.Owner.Labels(nil, nil, markLabels)
}

func (h *hetznerMarks) create(ctx context.Context, mark ownership.Mark) error {
	name, labels := h.nextGroup(mark)
	options := hcloud.PlacementGroupCreateOpts{Name: name, Labels: labels, Type: hcloud.PlacementGroupTypeSpread}
	_, _, err := h.api.PlacementGroup.Create(ctx, options)
	return err
}

// relabel reuses the group of the last mark, in a project that has no room for another group. Both of two copies that
// start together succeed in that, so only the hosts then decide between them.
func (h *hetznerMarks) relabel(ctx context.Context, mark ownership.Mark) (note string, err error) {
	if len(h.groups) == 0 {
		return "the project has no room for another placement group, so only the hosts have the mark of this run", nil
	}
	name, labels := h.nextGroup(mark)
	_, _, err = h.api.PlacementGroup.Update(ctx, h.groups[0], hcloud.PlacementGroupUpdateOpts{Name: name, Labels: labels})
	return "", hetznerapi.Classify(writingMark, err)
}

func (h *hetznerMarks) delete(ctx context.Context, matches func(ownership.Mark) bool) error {
	for _, group := range h.groups {
		if !matches(markOf(group)) {
			continue
		}
		_, err := h.api.PlacementGroup.Delete(ctx, group)
		if hetznerapi.IgnoreNotFound(err) != nil {
			return hetznerapi.Classify("deleting a state mark", err)
		}
	}
	return nil
}
