package hetzner

import (
	"context"
	"errors"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

func (a *activities) checkProject(ctx context.Context, check protocol.ProjectCheck) (digest.Digest, error) {
	api, err := a.open(check.Account)
	if err != nil {
		return "", err
	}
	servers, err := api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{PerPage: hetznerapi.PageSize}})
	if err != nil {
		return "", hetznerapi.Classify("listing servers", err)
	}
	seesOurs := slices.ContainsFunc(servers, func(s *hcloud.Server) bool { return check.Owner.Owns(s.Labels) })
	if check.Project.Bound() && check.Project.Token != api.Token && !seesOurs {
		if err := api.findAnyKey(ctx, check); err != nil {
			return "", err
		}
	}
	if check.Plan == "" {
		return api.Token, nil
	}
	p, err := a.blobs.Plan(ctx, check.Owner.Cluster, check.Plan)
	if err != nil {
		return "", err
	}
	return api.Token, protocol.Refused.Wrap(checkNames(check, p, servers))
}

func (p project) findAnyKey(ctx context.Context, check protocol.ProjectCheck) error {
	for _, id := range check.Project.SSHKeys {
		if key, _, err := p.SSHKey.GetByID(ctx, id); err != nil || key != nil {
			return hetznerapi.Classify("looking for the cluster's SSH key", err)
		}
	}
	return protocol.Refused.Errorf("HCLOUD_TOKEN is for another Hetzner project: it sees none of the servers and keys of cluster %s; use a token of the cluster's own project",
		check.Owner.Cluster)
}

func checkNames(check protocol.ProjectCheck, p *plan.Plan, servers []*hcloud.Server) error {
	const mostTold = 5
	wanted := map[string]bool{}
	for i, server := range p.Servers {
		wanted[plan.CloudName(p.Cluster, server.Name)] = server.Hetzner != nil && check.Selected.Has(i)
	}
	var clashes []error
	for _, server := range servers {
		if err := check.Owner.Check("server "+server.Name, server.Labels); err != nil && wanted[server.Name] && len(clashes) < mostTold {
			clashes = append(clashes, err)
		}
	}
	return errors.Join(clashes...)
}
