package marks

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// cloudMarks are the cluster's marks in its project. There is one, except while it is being replaced.
//
// A mark is an empty placement group, which costs nothing. A label on a server would not do: the API has no
// conditional write, and a unique name is its only way to let one of two clients win.
type cloudMarks struct {
	api    hetznerapi.Client
	groups []*hcloud.PlacementGroup
}

// readCloud returns nil for an account with no token.
func (m *Guard) readCloud(ctx context.Context, account protocol.HetznerAccount) (*cloudMarks, error) {
	if account.Access.Token == "" {
		return nil, nil //nolint:nilnil // There is no project to read.
	}
	api, err := m.clouds.Open(account)
	if err != nil {
		return nil, err
	}
	cloud := &cloudMarks{api: api}
	if err := cloud.list(ctx); err != nil {
		return nil, err
	}
	return cloud, nil
}

func (m *Guard) clear(ctx context.Context, account protocol.HetznerAccount) (protocol.None, error) {
	cloud, err := m.readCloud(ctx, account)
	if err != nil || cloud == nil {
		return protocol.None{}, err
	}
	return protocol.None{}, cloud.remove(ctx, func(ownership.Mark) bool { return true })
}

func (c *cloudMarks) list(ctx context.Context) (err error) {
	options := c.api.ListOwned()
	options.LabelSelector += "," + ownership.LabelMark
	c.groups, err = c.api.PlacementGroup.AllWithOpts(ctx, hcloud.PlacementGroupListOpts{ListOpts: options})
	return hetznerapi.Classify("reading the mark of the last run", err)
}

func markOf(group *hcloud.PlacementGroup) ownership.Mark {
	return ownership.Mark(group.Labels[ownership.LabelMark])
}

func (c *cloudMarks) sightings() (seen []sighting) {
	if c == nil {
		return nil
	}
	for _, group := range c.groups {
		seen = append(seen, sighting{place: ownership.HetznerPlace, mark: markOf(group)})
	}
	return seen
}

// isEmpty reports whether the project has answered that it has neither a mark nor a server of the cluster's.
// The servers tell a destroyed cluster from one whose mark was deleted by hand, or has found no room.
func (c *cloudMarks) isEmpty(ctx context.Context) bool {
	if c == nil || len(c.groups) > 0 {
		return false
	}
	servers, _, err := c.api.Server.List(ctx, hcloud.ServerListOpts{ListOpts: c.api.ListOwned()})
	return err == nil && len(servers) == 0
}

// replace leaves the history's latest mark in place of the others. It can be repeated.
func (c *cloudMarks) replace(ctx context.Context, history ownership.MarkHistory, recovers bool) (note string, err error) {
	own := history.Latest()
	isOwn := func(mark ownership.Mark) bool { return mark == own }
	if !c.has(own) {
		err := c.create(ctx, own)
		if hcloud.IsError(err, hcloud.ErrorCodeResourceLimitExceeded) {
			return c.relabel(ctx, own)
		}
		// The other copy's mark has the name then, and the listing shows it.
		if err != nil && !hcloud.IsError(err, hcloud.ErrorCodeUniquenessError) {
			return "", hetznerapi.Classify("leaving the mark of this run", err)
		}
		if err := c.list(ctx); err != nil {
			return "", err
		}
	}
	// Another copy may have gone so far since the first listing that the name was free again.
	overtaken := refuseUnknown(history, c, nil)
	if overtaken != nil && !recovers {
		if err := c.remove(ctx, isOwn); err != nil {
			return "", err
		}
		return "", overtaken
	}
	if !c.has(own) {
		return "", failure.Unreachable.Errorf("the project does not list the mark of this run")
	}
	return "", c.remove(ctx, func(mark ownership.Mark) bool { return !isOwn(mark) })
}

func (c *cloudMarks) has(mark ownership.Mark) bool {
	return slices.ContainsFunc(c.groups, func(group *hcloud.PlacementGroup) bool { return markOf(group) == mark })
}

func (c *cloudMarks) next(mark ownership.Mark) (name string, labels map[string]string) {
	serial := 1
	for _, group := range c.groups {
		last, _ := strconv.Atoi(group.Labels[ownership.LabelMarkSerial]) // One that cannot be read counts as the lowest.
		serial = max(serial, last+1)
	}
	wanted := map[string]string{ownership.LabelMark: string(mark), ownership.LabelMarkSerial: strconv.Itoa(serial)}
	return fmt.Sprintf("slipway-mark-%s-%d", c.api.Owner.UID, serial), c.api.Owner.Labels(nil, nil, wanted)
}

func (c *cloudMarks) create(ctx context.Context, mark ownership.Mark) error {
	name, labels := c.next(mark)
	options := hcloud.PlacementGroupCreateOpts{Name: name, Labels: labels, Type: hcloud.PlacementGroupTypeSpread}
	_, _, err := c.api.PlacementGroup.Create(ctx, options)
	return err
}

// relabel is for a project that has no room for another group. Only the hosts then decide between two runs that start together.
func (c *cloudMarks) relabel(ctx context.Context, mark ownership.Mark) (note string, err error) {
	if len(c.groups) == 0 {
		return "the project has no room for another placement group, so only the hosts have the mark of this run", nil
	}
	name, labels := c.next(mark)
	_, _, err = c.api.PlacementGroup.Update(ctx, c.groups[0], hcloud.PlacementGroupUpdateOpts{Name: name, Labels: labels})
	return "", hetznerapi.Classify("leaving the mark of this run", err)
}

func (c *cloudMarks) remove(ctx context.Context, which func(ownership.Mark) bool) error {
	for _, group := range c.groups {
		if !which(markOf(group)) {
			continue
		}
		_, err := c.api.PlacementGroup.Delete(ctx, group)
		if hetznerapi.IgnoreNotFound(err) != nil {
			return hetznerapi.Classify("removing the mark of an earlier run", err)
		}
	}
	return nil
}
