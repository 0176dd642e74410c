package spec

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// The types in this file mirror what the YAML says of Hetzner's resources.

type hetznerSection struct {
	Location optional[keyword]        `key:"location"`
	Network  optional[networkSection] `key:"network"`
	Firewall optional[firewall]       `key:"firewall"`
	Timeout  optional[duration]       `key:"timeout"`
}

// cloudTraits are the traits that only a Hetzner server has a use for.
type cloudTraits struct {
	Type           optional[keyword]             `key:"type"`
	Fallbacks      optional[[]optional[keyword]] `key:"fallback_types"`
	Image          optional[keyword]             `key:"image"`
	Location       optional[keyword]             `key:"location"`
	PublicIP       optional[bool]                `key:"public_ip"`
	Subnet         optional[string]              `key:"subnet"`
	Firewall       optional[firewall]            `key:"firewall"`
	PlacementGroup optional[label]               `key:"placement_group"`
	UserData       optional[string]              `key:"user_data"`
	Volumes        []optional[volumeSection]     `key:"volumes"`
}

func (t *cloudTraits) over(inherited cloudTraits) cloudTraits {
	// Volumes add up, and one that is listed again replaces the earlier.
	volumes := slices.DeleteFunc(slices.Clone(inherited.Volumes), func(earlier optional[volumeSection]) bool {
		return slices.ContainsFunc(t.Volumes, func(own optional[volumeSection]) bool { return own.V.Name.V == earlier.V.Name.V })
	})
	return cloudTraits{
		Type:           t.Type.Over(inherited.Type),
		Fallbacks:      t.Fallbacks.Over(inherited.Fallbacks),
		Image:          t.Image.Over(inherited.Image),
		Location:       t.Location.Over(inherited.Location),
		PublicIP:       t.PublicIP.Over(inherited.PublicIP),
		Subnet:         t.Subnet.Over(inherited.Subnet),
		Firewall:       t.Firewall.Over(inherited.Firewall),
		PlacementGroup: t.PlacementGroup.Over(inherited.PlacementGroup),
		UserData:       t.UserData.Over(inherited.UserData),
		Volumes:        append(volumes, t.Volumes...),
	}
}

// networkSection is a range, or a map that has one.
type networkSection struct {
	Range   optional[privateRange]        `key:"range"`
	Subnets named[optional[privateRange]] `key:"subnets"`
	NAT     optional[string]              `key:"nat"`
}

func (n *networkSection) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar {
		return n.Range.DecodeNode(node, key, problems)
	}
	type fields networkSection
	if document.Decode(node, key, (*fields)(n), problems) && !n.Range.IsSet() {
		problems.Add(node.At, "the network has no range; add one, such as 10.0.0.0/16")
	}
	return n.Range.Valid
}

func (networkSection) Schema() document.Schema {
	type fields networkSection
	return nameOr[fields]()
}

// firewall is a list of rules, or the word none.
type firewall struct {
	rules []rule
	none  bool
}

func (f *firewall) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind != document.Scalar {
		return document.Decode(node, key, &f.rules, problems)
	}
	f.none = strings.EqualFold(node.Text, "none")
	if !f.none {
		problems.Add(node.At, "%s must be a list of rules, such as [{port: 22}], or the word none", key)
	}
	return f.none
}

func (firewall) Schema() document.Schema { return nameOr[[]rule]() }

type rule struct {
	Direction   optional[direction]     `key:"direction"`
	Protocol    optional[ruleProtocol]  `key:"protocol"`
	Port        optional[portRange]     `key:"port"`
	From        optional[[]addressSpan] `key:"from"`
	To          optional[[]addressSpan] `key:"to"`
	Description optional[string]        `key:"description"`
}

func (rule) Schema() document.Schema {
	type fields rule
	return document.SchemaOf[fields]()
}

type volumeSection struct {
	Name        optional[label]        `key:"name"`
	Size        optional[volumeSize]   `key:"size"`
	Mount       optional[mountPoint]   `key:"mount"`
	Format      optional[volumeFormat] `key:"format"`
	Protect     optional[bool]         `key:"protect"`
	RenamedFrom optional[label]        `key:"renamed_from"`
}

type floatingIP struct {
	Type     optional[ipFamily] `key:"type"`
	Location optional[keyword]  `key:"location"`
	Server   optional[string]   `key:"server"`
	Servers  []optional[string] `key:"servers"`
	Pool     optional[string]   `key:"pool"`
	Protect  optional[bool]     `key:"protect"`

	RenamedFrom optional[label] `key:"renamed_from"`
}

// image is a golden image, described as the server that it is a snapshot of.
type image struct {
	Class optional[string] `key:"class"`
	traits
}
