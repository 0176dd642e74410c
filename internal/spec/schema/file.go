// Package schema defines what users can write in a spec. Its structs mirror the YAML key by key, before inheritance and
// defaults are applied, and its scalar types validate themselves while they are decoded.
//
// Start with File. Checks that involve more than one value are in the sibling packages, which package spec calls.
package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// File is a whole spec, with its overlays applied.
type File struct {
	Version     document.Value[int]             `key:"version"`
	Name        document.Value[DNSLabel]        `key:"name"`
	Environment document.Value[Identifier]      `key:"environment"`
	Temporal    Temporal                        `key:"temporal"`
	TaskPaths   []document.Value[LocalPath]     `key:"task_paths"`
	SSH         SSH                             `key:"ssh"`
	Hetzner     Hetzner                         `key:"hetzner"`
	Parallel    document.Value[TaskCount]       `key:"parallel_tasks"`
	Rollout     Rollout                         `key:"rollout"`
	Classes     document.Map[Traits]            `key:"classes"`
	Pools       document.Map[Pool]              `key:"pools"`
	Servers     document.Map[Server]            `key:"servers"`
	Tasks       document.Map[TaskSettings]      `key:"tasks"`
	FloatingIPs document.Map[HetznerFloatingIP] `key:"floating_ips"`
	Images      document.Map[Image]             `key:"images"`
	DNS         document.Map[DNSZone]           `key:"dns"`
	Services    document.Map[Service]           `key:"services"`
	Sync        Sync                            `key:"sync"`
	Kubernetes  document.Value[Kubernetes]      `key:"kubernetes"`
	Fleet
	Events Events `key:"events"`
}

// AllTraits returns the traits of every class, pool, server, image and enrollment rule, whether or not they are used.
func (f *File) AllTraits() []*Traits {
	var all []*Traits
	for i := range f.Classes {
		all = append(all, &f.Classes[i].V)
	}
	for i := range f.Pools {
		all = append(all, &f.Pools[i].V.Traits)
	}
	for i := range f.Servers {
		all = append(all, &f.Servers[i].V.Traits)
	}
	for i := range f.Images {
		all = append(all, &f.Images[i].V.Traits)
	}
	for i := range f.Enrollment.V.Rules {
		all = append(all, &f.Enrollment.V.Rules[i].V.Traits)
	}
	return all
}

// Temporal pins the Temporal server and namespace that hold the cluster's state.
type Temporal struct {
	Address   document.Value[HostPort] `key:"address"`
	Namespace document.Value[string]   `key:"namespace"`
}

// Sync is the sync section.
type Sync struct {
	Every  document.Value[Duration] `key:"every"`
	Jitter document.Value[Duration] `key:"jitter"`
	Repair document.Value[[]Repair] `key:"repair"`
}

// Repair is a kind of drift that a sync may correct.
type Repair desired.Repair

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Repair) UnmarshalText(data []byte) error {
	repairs := Strings([]desired.Repair{
		desired.RepairPublication,
		desired.RepairNodeLabels,
		desired.RepairLabels,
		desired.RepairFirewall,
	})
	word := strings.ReplaceAll(strings.ToLower(string(data)), "-", "_")
	*r = Repair(word)
	if !slices.Contains(repairs, word) {
		return fmt.Errorf("%q is not something that a sync can repair%s", data, text.Suggest(word, repairs))
	}
	return nil
}

// nameOr returns the schema of a value that is either a single word or a T.
func nameOr[T any]() document.Schema {
	return document.Schema{AnyOf: []document.Schema{document.SchemaOf[string](), document.SchemaOf[T]()}}
}
