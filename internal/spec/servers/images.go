package servers

import (
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// imageBuilders returns the temporary server of each of the spec's images.
func imageBuilders(in *source.Input) []*Member {
	var builders []*Member
	for _, entry := range in.File.Images {
		m := newMember(desired.ImageBuilderName(entry.Key), entry.At)
		m.Image = entry.Key
		m.Own = &schema.Server{Class: entry.V.Class, Traits: entry.V.Traits}
		builders = append(builders, m)
	}
	inherit(in, builders)

	// A builder is outside the cluster's network, cannot rely on the cluster's servers, and is deleted after its build.
	for _, m := range builders {
		m.Traits.SSH.IP = schema.SSH{}.IP
		m.Traits.Protect = document.Value[bool]{}
		if m.Traits.SSH.Bastion.V.Server.IsSet() {
			m.Traits.SSH.Bastion = document.Value[schema.Bastion]{}
		}
	}
	return builders
}

// CheckImages checks that every image could be built beside these members, and returns the builders.
func CheckImages(in *source.Input, members []*Member) []*Member {
	builders := imageBuilders(in)
	for _, builder := range builders {
		schema.ParseKey[schema.DNSLabel]("image", builder.Image, builder.At, in.Problems)
		checkHetznerServer(in, builder)

		base := string(builder.Traits.Image.V)
		if in.File.Images.Has(base) {
			in.Problems.Add(builder.At,
				"image %s would be built from %s, which is one of the spec's own; "+
					"give it an image of Hetzner's, such as debian-12",
				builder.Image, base)
		}

		hasSameName := func(m *Member) bool { return m.Name == builder.Name && !m.isImageBuilder() }
		if slices.ContainsFunc(members, hasSameName) {
			in.Problems.Add(builder.At,
				"this image is built on a server called %s, and the spec has one of that name; rename one", builder.Name)
		}
	}
	return builders
}
