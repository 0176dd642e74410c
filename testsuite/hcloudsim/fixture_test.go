package hcloudsim

import (
	"context"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fixture is a cloud and the real client. Together, the exercise functions that take one call every endpoint.
type fixture struct {
	*hcloud.Client
	t     *testing.T
	ctx   context.Context
	cloud *Cloud
}

func newFixture(t *testing.T, options Options) fixture {
	t.Helper()
	cloud, api := start(t, options)
	return fixture{Client: api, t: t, ctx: t.Context(), cloud: cloud}
}

// must returns the result of an API call, or panics. It cannot take t, because a call's results fill its arguments.
func must[T any](result T, _ *hcloud.Response, err error) T { return noErr(result, err) }

func noErr[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func (r fixture) wait(actions ...*hcloud.Action) {
	r.t.Helper()
	require.NoError(r.t, r.Action.WaitFor(r.ctx, actions...))
}

func (r fixture) succeeds(action *hcloud.Action, _ *hcloud.Response, err error) {
	r.t.Helper()
	require.NoError(r.t, err)
	r.wait(action)
}

func (r fixture) ok(_ *hcloud.Response, err error) {
	r.t.Helper()
	require.NoError(r.t, err)
}

func errorOf[T any](_ T, _ *hcloud.Response, err error) error { return err }

func deletionError(_ *hcloud.Response, err error) error { return err }

func (r fixture) refused(code hcloud.ErrorCode, err error) {
	r.t.Helper()
	assert.True(r.t, hcloud.IsError(err, code), "want %s, got %v", code, err)
}

func serverOptsWith(name string, change func(*hcloud.ServerCreateOpts)) hcloud.ServerCreateOpts {
	o := serverOpts(name)
	if change != nil {
		change(&o)
	}
	return o
}

func (r fixture) server(name string, change func(*hcloud.ServerCreateOpts)) *hcloud.Server {
	r.t.Helper()
	created := must(r.Server.Create(r.ctx, serverOptsWith(name, change)))
	r.wait(append(created.NextActions, created.Action)...)
	return r.reload(created.Server)
}

func (r fixture) refusesServer(code hcloud.ErrorCode, change func(*hcloud.ServerCreateOpts)) {
	r.t.Helper()
	r.refused(code, errorOf(r.Server.Create(r.ctx, serverOptsWith("refused", change))))
	assert.Nil(r.t, r.cloud.Machine("refused"))
}

func (r fixture) reload(s *hcloud.Server) *hcloud.Server { return must(r.Server.GetByID(r.ctx, s.ID)) }

func (r fixture) remove(s *hcloud.Server) { r.wait(must(r.Server.DeleteWithResult(r.ctx, s)).Action) }

func privateOnly(n *hcloud.Network) func(*hcloud.ServerCreateOpts) {
	return func(o *hcloud.ServerCreateOpts) {
		o.Networks = []*hcloud.Network{n}
		o.PublicNet = &hcloud.ServerCreatePublicNet{}
	}
}

func relabel() map[string]string { return map[string]string{"updated": "yes"} }

func relabelled() hcloud.ListOpts { return hcloud.ListOpts{LabelSelector: "updated=yes"} }
