package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/publishing/publish"
)

const (
	serviceSetting = "\nservices: {www: {instances: {pool: web}, port: 80, load_balancer: {provider: hetzner}}}"
	serviceSpec    = webSpec + serviceSetting
)

func publishing(changes ...publish.Change) option {
	return func(in *Input) { in.Publication.Changes = changes }
}

func balancerDeletion() publish.Change {
	return publish.Change{Service: "www", Kind: publish.KindBalancer, Name: "shop-www", ID: 5, Action: publish.Delete}
}

func TestThePublishersDryRunIsShown(t *testing.T) {
	zone := publish.Change{Kind: publish.KindZone, Name: "shop.test", Action: "create", Detail: "at Hetzner; primary"}
	reporting := func(report publish.Report) option {
		return func(in *Input) { in.Publication = report }
	}
	runCases(t, serviceSpec, []testCase{
		{
			name:    "a change that two records share",
			given:   []option{publishing(zone, zone)},
			changes: []string{"create DNS zone shop.test: at Hetzner; primary"},
		},
		{
			name:    "a deletion",
			given:   []option{publishing(balancerDeletion())},
			changes: []string{"delete load balancer shop-www"},
			check: func(t *testing.T, result Result) {
				want := []publish.Deletion{{Kind: publish.KindBalancer, Name: "shop-www", ID: 5}}
				assert.Equal(t, want, result.PublicationApproval().Deletions)
			},
		},
		{
			name:    "an error of one service",
			given:   []option{reporting(publish.Report{Errors: []string{"www: timeout"}})},
			warning: "publication: www: timeout",
		},
		{
			name:    "a refusal",
			given:   []option{reporting(publish.Report{Refusals: []string{"www: no such type"}})},
			refusal: "service www: no such type",
		},
		{
			name:    "a balancer in another zone",
			edits:   []string{"provider: hetzner", "provider: hetzner, location: ash"},
			refusal: "reaches only servers in zone us",
		},
		{name: "a new name without renamed_from", edits: []string{"www:", "site:"}, warning: "give it renamed_from: www"},
		{
			name:    "a new name",
			edits:   []string{"www: {", "site: {renamed_from: www, "},
			changes: []string{"change service site: renamed from www"},
		},
		{name: "a service that has only left the spec", edits: []string{serviceSetting, ""}},
	})
}

func TestProtectedServices(t *testing.T) {
	protectedSpec := edited(serviceSpec, "port: 80", "port: 80, protect: true")
	protected := func(in *Input) { in.Publication.Protected = []string{"www"} }
	destroyingServers := func(names ...string) option {
		return func(in *Input) {
			in.ProtectedServices = in.Applied.Services
			destroying(in)
			selecting(names...)(in)
		}
	}
	lift := []string{", protect: true", ""}
	oldRecord := publish.Change{
		Service: "site",
		Kind:    publish.KindRecord,
		Name:    "www.example.com",
		Action:  publish.Delete,
	}

	runCases(t, protectedSpec, []testCase{
		{name: "no difference", given: []option{protected}},
		{
			name:    "lifted",
			edits:   lift,
			given:   []option{protected},
			changes: []string{"change service www: lift its protection"},
		},
		{
			name:    "dropped",
			edits:   []string{protectedSpec, webSpec},
			given:   []option{protected},
			refusal: "service www has left the spec, but protect is set",
		},
		{
			name:    "another balancer",
			given:   []option{protected, publishing(balancerDeletion())},
			refusal: "would delete load balancer shop-www",
		},
		{
			name:    "lifted and deleted in one apply",
			edits:   lift,
			given:   []option{protected, publishing(balancerDeletion())},
			refusal: "would delete",
		},
		{
			name:    "renamed and lifted",
			edits:   []string{"www:", "site:", "protect: true", "renamed_from: www"},
			given:   []option{protected},
			changes: []string{"change service site: renamed from www", "change service site: lift its protection"},
		},
		{
			name: "renamed, with its record",
			edits: []string{
				"services: {www: {", "dns: {example.com: {provider: hetzner}}\nservices: {site: {renamed_from: www, dns: {}, ",
			},
			given:   []option{protected, publishing(oldRecord)},
			changes: []string{"delete DNS record www.example.com", "change service site: renamed from www"},
		},
		{name: "a destroy", given: []option{protected, destroying}, refusal: "protect is set on service www"},
		{
			name: "a destroy, with the protection only in the spec so far",
			given: []option{
				publishing(balancerDeletion()),
				func(in *Input) { in.ProtectedInSpec = in.Desired.ProtectedNames() },
				destroying,
			},
			refusal: "the spec sets protect on service www",
		},
		{
			name:    "destroying one server",
			given:   []option{destroyingServers("web-1")},
			changes: []string{deleted("web-1", 1)},
		},
		{
			name:    "destroying all its servers",
			given:   []option{destroyingServers("web-1", "web-2")},
			refusal: "would leave it without a server",
		},
	})
}
