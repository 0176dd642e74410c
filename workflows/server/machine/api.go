package machine

import (
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// api is how a job calls the Hetzner API.
type api struct {
	account hetzneraccess.Account
	// retry outlasts an outage of the API, for as long as the run's settings allow.
	retry wf.RetryPolicy
}

func newAPI(env jobenv.Env, access hetzneraccess.Access) api {
	return api{
		account: hetzneraccess.Account{Access: access, Owner: env.Run.Owner},
		retry:   env.RetryPolicy("Hetzner's API", access.RetryTimeout()),
	}
}
