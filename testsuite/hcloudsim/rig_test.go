package hcloudsim

import (
	"context"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig is a cloud with the real client. The tours that take one go through every endpoint between them.
type rig struct {
	*hcloud.Client
	t     *testing.T
	ctx   context.Context
	cloud *Cloud
}

func newRig(t *testing.T, options Options) rig {
	t.Helper()
	cloud, api := start(t, options)
	return rig{Client: api, t: t, ctx: t.Context(), cloud: cloud}
}

// must panics where the test cannot go on: a helper that takes a call's results has no room for t.
func must[T any](result T, _ *hcloud.Response, err error) T { return all(result, err) }

func all[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func (r rig) wait(actions ...*hcloud.Action) {
	r.t.Helper()
	require.NoError(r.t, r.Action.WaitFor(r.ctx, actions...))
}

func (r rig) done(action *hcloud.Action, _ *hcloud.Response, err error) {
	r.t.Helper()
	require.NoError(r.t, err)
	r.wait(action)
}

func (r rig) ok(_ *hcloud.Response, err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

func errorOf[T any](_ T, _ *hcloud.Response, err error) error { return err }

func deletionError(_ *hcloud.Response, err error) error { return err }

func (r rig) refused(code hcloud.ErrorCode, err error) {
	r.t.Helper()
	assert.True(r.t, hcloud.IsError(err, code), "want %s, got %v", code, err)
}

func orderWith(name string, change func(*hcloud.ServerCreateOpts)) hcloud.ServerCreateOpts {
	o := orderOf(name)
	if change != nil {
		change(&o)
	}
	return o
}

func (r rig) server(name string, change func(*hcloud.ServerCreateOpts)) *hcloud.Server {
	r.t.Helper()
	made := must(r.Server.Create(r.ctx, orderWith(name, change)))
	r.wait(append(made.NextActions, made.Action)...)
	return r.fresh(made.Server)
}

func (r rig) refusesServer(code hcloud.ErrorCode, change func(*hcloud.ServerCreateOpts)) {
	r.t.Helper()
	r.refused(code, errorOf(r.Server.Create(r.ctx, orderWith("refused", change))))
	assert.Nil(r.t, r.cloud.Machine("refused"))
}

func (r rig) fresh(s *hcloud.Server) *hcloud.Server { return must(r.Server.GetByID(r.ctx, s.ID)) }

func (r rig) remove(s *hcloud.Server) { r.wait(must(r.Server.DeleteWithResult(r.ctx, s)).Action) }

func privateOnly(n *hcloud.Network) func(*hcloud.ServerCreateOpts) {
	return func(o *hcloud.ServerCreateOpts) {
		o.Networks, o.PublicNet = []*hcloud.Network{n}, &hcloud.ServerCreatePublicNet{}
	}
}

func relabel() map[string]string { return map[string]string{"toured": "yes"} }

func relabelled() hcloud.ListOpts { return hcloud.ListOpts{LabelSelector: "toured=yes"} }
