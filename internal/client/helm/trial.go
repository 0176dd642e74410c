package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/client-go/discovery"

	"github.com/slipway/slipway/internal/base/confine"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// Limits on rendering one chart.
const (
	maxRenderMemory = 1 << 30
	maxRenderTime   = time.Minute
	maxRenderOutput = 64 << 20
	maxLookups      = 2000
)

const tooMuchMemory = "the limit of 1 GiB of memory; look for a value that grows without end"

//nolint:gochecknoglobals // The limit on processes, and so on memory, is one for the whole program.
var trialSlots = semaphore.NewWeighted(2)

// trial asks a child process to render a chart as Helm is about to. Helm itself can render only in the worker.
type trial struct {
	Chart packedChart
	// Values are JSON, since gob cannot carry their types.
	Values       []byte
	Release      chartutil.ReleaseOptions
	Capabilities chartutil.Capabilities
	TimeLimit    time.Duration
}

// trialReply is a message from the child.
type trialReply struct {
	// File is the template that is being rendered, if any.
	File string
	// Lookup holds the arguments of a template's lookup, which the parent must answer.
	Lookup *[4]string
	// Ended marks the last message. Limit then names the limit that the chart has passed, if any.
	Ended bool
	Limit string
}

// lookupAnswer has an object as JSON, or else an error.
type lookupAnswer struct {
	Object []byte
	Error  string
}

type lookupFunc = func(apiVersion, kind, namespace, name string) (table, error)

// runawayError says that a chart was stopped at a limit.
type runawayError struct {
	file, limit string
	// crashed is true if the child ended without saying why.
	crashed bool
}

func (e *runawayError) Error() string {
	if e.file == "" {
		return "the chart was stopped at " + e.limit
	}
	return fmt.Sprintf("the template %s was stopped at %s", e.file, e.limit)
}

// loadTried returns a chart and its values once they have been rendered within the limits, as this revision.
func (c *Client) loadTried(ctx context.Context, wanted manifests.Release, revision int) (*chart.Chart, table, error) {
	if err := c.runaways[wanted.Ref]; err != nil {
		return nil, nil, err
	}
	stored, err := c.open(wanted.Ref)
	if err != nil {
		return nil, nil, err
	}
	installed := stored.history.isInstalled()
	t := trial{TimeLimit: maxRenderTime, Release: chartutil.ReleaseOptions{
		Name: wanted.Name, Namespace: wanted.Namespace, Revision: revision, IsInstall: !installed, IsUpgrade: installed,
	}}
	t.Chart, err = fetch(ctx, wanted)
	if err != nil {
		return nil, nil, err
	}
	values, err := valuesOf(wanted)
	if err != nil {
		return nil, nil, err
	}
	t.Values, err = json.Marshal(values)
	if err != nil {
		return nil, nil, err
	}
	t.Capabilities, err = c.capabilities()
	if err != nil {
		return nil, nil, err
	}
	if err := t.run(ctx, engine.NewLookupFunction(c.config)); err != nil {
		c.runaways[wanted.Ref] = err
		return nil, nil, err
	}
	loaded, err := t.Chart.load()
	return loaded, values, err
}

// capabilities does not share Helm's cache, which must see the definitions that an install adds first.
func (c *Client) capabilities() (chartutil.Capabilities, error) {
	found := chartutil.Capabilities{HelmVersion: chartutil.DefaultCapabilities.HelmVersion}
	client, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return found, err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return found, err
	}
	found.KubeVersion = chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor}
	found.APIVersions, err = action.GetVersionSet(client)
	return found, err
}

// run fails if the chart passes a limit. Any other fault of the chart is left for Helm to report.
func (t trial) run(ctx context.Context, lookup lookupFunc) error {
	if err := trialSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer trialSlots.Release(1)
	err := t.runOnce(ctx, lookup)
	// The runtime dies on the spot when it is denied memory. A second try tells that from a child that someone has killed.
	runaway, stopped := errors.AsType[*runawayError](err)
	if stopped && runaway.crashed {
		return t.runOnce(ctx, lookup)
	}
	return err
}

func (t trial) runOnce(ctx context.Context, lookup lookupFunc) error {
	child, err := confine.Start(childName)
	if err != nil {
		return err
	}
	defer child.Stop()
	stopWatching := context.AfterFunc(ctx, child.Kill)
	defer stopWatching()
	err = t.follow(child, lookup)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// follow answers the child's lookups until the trial has ended.
func (t trial) follow(child *confine.Process, lookup lookupFunc) error {
	file, lookups := "", 0
	err := child.Requests.Encode(t)
	for err == nil {
		var reply trialReply
		if child.Replies.Decode(&reply) != nil {
			break
		}
		file = reply.File
		switch {
		case reply.Limit != "":
			return &runawayError{file: file, limit: reply.Limit}
		case reply.Ended:
			return nil
		case reply.Lookup == nil:
		case lookups == maxLookups:
			return &runawayError{file: file, limit: "the limit of 2,000 lookups; look for a loop that does not end"}
		default:
			lookups++
			err = child.Requests.Encode(answerLookup(lookup, *reply.Lookup))
		}
	}
	return &runawayError{file: file, limit: tooMuchMemory, crashed: true}
}

func answerLookup(lookup lookupFunc, args [4]string) lookupAnswer {
	object, err := lookup(args[0], args[1], args[2], args[3])
	if err != nil {
		return lookupAnswer{Error: err.Error()}
	}
	encoded, err := json.Marshal(object)
	if err != nil {
		return lookupAnswer{Error: err.Error()}
	}
	return lookupAnswer{Object: encoded}
}
