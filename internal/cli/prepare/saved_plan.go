package prepare

import (
	"errors"

	"github.com/slipway/slipway/internal/cli/planfile"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/spec"
)

// ForSavedPlan returns the request to do exactly what a saved plan says. All that the run needs was stored when the
// plan was made, so no spec and no secrets are needed. If a spec is available, it must be the one that was planned.
func ForSavedPlan(connector *target.Connector, saved planfile.File) (Request, error) {
	request := Request{Request: saved.Request}
	request.Exact = true
	request.RequestedBy = connector.Console.Actor()

	if _, err := connector.Specs.Paths(); err != nil {
		return request, nil //nolint:nilerr // There is no spec to compare with.
	}
	loaded, err := connector.Specs.Load(spec.Options{Profile: saved.Profile, PrivateIP: target.PrivateIPOption(saved.IP)})
	if err != nil {
		return Request{}, err
	}
	if loaded.Desired.SpecDigest != saved.Spec {
		return Request{}, errors.New("the saved plan is stale, and nothing was done: " +
			"the spec or its tasks have changed since; name the same files with -f, or make a new plan")
	}

	request.SaveDirs = loaded.SaveDirs
	return request, nil
}
