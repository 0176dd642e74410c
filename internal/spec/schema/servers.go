package schema

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// Traits are the settings that a class, a pool, a server, an image and an enrollment rule can all have.
type Traits struct {
	HetznerTraits
	FleetTraits
	Role          document.Value[Role]         `key:"role"`
	FailureDomain document.Value[Identifier]   `key:"failure_domain"`
	Protect       document.Value[bool]         `key:"protect"`
	Parallel      document.Value[TaskCount]    `key:"parallel_tasks"`
	Labels        document.Map[LabelValue]     `key:"labels"`
	SSH           SSH                          `key:"ssh"`
	Tasks         []TaskUse                    `key:"tasks"`
	SkipTasks     []document.Value[Identifier] `key:"skip_tasks"`
}

// Over returns the traits with inherited values where they set none. Labels add up, with the inherited ones first.
// The result has no Tasks or SkipTasks, because package tasks combines those lists itself.
func (t *Traits) Over(inherited Traits) Traits {
	return Traits{
		HetznerTraits: t.HetznerTraits.over(inherited.HetznerTraits),
		FleetTraits:   t.FleetTraits.over(inherited.FleetTraits),
		Role:          t.Role.Over(inherited.Role),
		FailureDomain: t.FailureDomain.Over(inherited.FailureDomain),
		Protect:       t.Protect.Over(inherited.Protect),
		Parallel:      t.Parallel.Over(inherited.Parallel),
		Labels:        slices.Concat(inherited.Labels, t.Labels),
		SSH:           t.SSH.over(inherited.SSH),
	}
}

// Pool is an entry of pools.
type Pool struct {
	Class       document.Value[string]     `key:"class"`
	Count       document.Value[int]        `key:"count"`
	Min         document.Value[int]        `key:"min"`
	Max         document.Value[int]        `key:"max"`
	Exclude     []document.Value[string]   `key:"exclude"`
	RenamedFrom document.Value[ServerName] `key:"renamed_from"`
	Traits
}

// Server is an entry of servers.
type Server struct {
	Class          document.Value[string]     `key:"class"`
	Address        document.Value[Address]    `key:"address"`
	PrivateAddress document.Value[Address]    `key:"private_address"`
	MachineID      document.Value[MachineID]  `key:"machine_id"`
	Hostname       document.Value[OneLine]    `key:"hostname"`
	Pool           document.Value[string]     `key:"pool"`
	RenamedFrom    document.Value[ServerName] `key:"renamed_from"`
	Traits
}

// Image is an entry of images. It describes the temporary server whose snapshot becomes the image.
type Image struct {
	Class document.Value[string] `key:"class"`
	Traits
}

// Rollout limits how many servers change at once.
type Rollout struct {
	Batch       document.Value[BatchSize] `key:"batch"`
	MaxFailures document.Value[int]       `key:"max_failures"`
}

// Over returns the section with inherited values where it sets none.
func (r Rollout) Over(inherited Rollout) Rollout {
	return Rollout{
		Batch:       r.Batch.Over(inherited.Batch),
		MaxFailures: r.MaxFailures.Over(inherited.MaxFailures),
	}
}

// Limit returns the section with its defaults filled in.
func (r Rollout) Limit() dag.Limit {
	batch := r.Batch.Or(BatchSize{percent: desired.DefaultBatchPercent})
	return dag.Limit{
		Count:       batch.count,
		Percent:     batch.percent,
		MaxFailures: r.MaxFailures.V,
	}
}

// BatchSize is a number of servers or a percentage of them.
type BatchSize struct{ count, percent int }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *BatchSize) UnmarshalText(data []byte) error {
	number, isPercent := strings.CutSuffix(string(data), "%")
	if isPercent {
		return parseInRange(&b.percent, []byte(strings.TrimSpace(number)), 1, 100, "a percentage")
	}
	return parseInRange(&b.count, data, 1, desired.MaxServers, "a percentage such as 25% or a number of servers")
}
