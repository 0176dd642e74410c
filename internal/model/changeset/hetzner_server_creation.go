package changeset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// planServerCreation chooses the types and the image of a new server. Only a new server needs its type, image and
// location to be on offer. One that runs already keeps what it has.
//
// Later steps add the SSH key, the firewall and the placement group to the options.
func planServerCreation(s *server, project hetznerProject, out *draft) {
	want := s.want.Hetzner
	create := &CreateOptions{Image: want.Image, IsReplacement: s.work.ReplaceID != 0}
	s.work.Create = create

	if err := project.checkLocation(s.subject(), want.Location); err != nil {
		out.refuseWith(err)
		return
	}

	var notOffered error
	create.Types, notOffered = chooseServerTypes(s, project, out)
	if len(create.Types) == 0 {
		if notOffered != nil {
			out.refuse("%s: %v", s.subject(), notOffered)
		}
		return
	}

	if notOffered != nil {
		out.warn("%s: %v", s.subject(), notOffered)
	}
	for _, name := range create.Types {
		warnOfDeprecatedType(s, project.FindType(name), want.Location, out)
	}

	image, err := chooseImage(want, project.FindType(create.Types[0]), project)
	switch {
	case err != nil:
		out.refuse("%s: %v", s.subject(), err)
	case image.Retired && s.remaining() == nil:
		out.refuse("%s: image %s was retired on %s; choose a newer one",
			s.subject(), want.Image, formatDate(image.UnavailableAfter))
	case image.Name == "":
		// A snapshot has no name, so it is requested by its ID.
		create.Image = strconv.FormatInt(image.ID, 10)
		create.BakedTasks = bakedTasksOf(*image)
	default:
		warnOfDeprecatedImage(s, image, out)
	}
}

// chooseServerTypes returns those of a server's type and fallback types that are on offer, and the reason for the first
// that is not. A type that does not exist at all is a mistake in the spec, and is refused.
func chooseServerTypes(s *server, project hetznerProject, out *draft) (types []string, notOffered error) {
	var architecture string
	for _, nameOrID := range s.want.Hetzner.Types() {
		serverType, err := findOfferedType(nameOrID, s.want.Hetzner.Location, project)
		switch {
		case project.FindType(nameOrID) == nil:
			out.refuse("%s: %v", s.subject(), err)
		case err != nil:
			if notOffered == nil {
				notOffered = err
			}
		case architecture != "" && serverType.Architecture != architecture:
			out.refuse("%s: fallback type %s has another architecture than %s; list only types that run the same programs",
				s.subject(), nameOrID, types[0])
		default:
			architecture = serverType.Architecture
			types = append(types, serverType.Name)
		}
	}
	return types, notOffered
}

// findOfferedType returns a server type if it is on offer in the location. An empty location means any.
func findOfferedType(nameOrID, location string, project hetznerProject) (*inventory.ServerType, error) {
	serverType := project.FindType(nameOrID)
	if serverType == nil {
		var offered []string
		for _, other := range project.Types {
			if len(other.Locations) > 0 {
				offered = append(offered, other.Name)
			}
		}
		return nil, fmt.Errorf("there is no server type %q%s", nameOrID, text.Suggest(nameOrID, offered))
	}

	if len(serverType.Locations) == 0 {
		return nil, fmt.Errorf("server type %s has been retired; choose another, "+
			"and list this one in fallback_types to leave running servers as they are", nameOrID)
	}
	if location != "" && !slices.Contains(serverType.Locations, location) {
		return nil, fmt.Errorf("server type %s is not offered in %s; choose another type, or one of %s",
			nameOrID, location, text.List(serverType.Locations))
	}
	return serverType, nil
}

// chooseImage returns the newest available image that has the wanted name, and suits the server type.
func chooseImage(
	want *desired.HetznerServer, serverType *inventory.ServerType, project hetznerProject,
) (*inventory.Image, error) {
	isWanted := func(image *inventory.Image) bool {
		if want.IsGoldenImage {
			return project.ownsOrInherits(image.Resource) && image.Labels[ownership.LabelImage] == want.Image
		}
		return image.HasNameOrID(want.Image)
	}

	var chosen *inventory.Image
	var usableNames []string
	for i := range project.Images {
		image := &project.Images[i]
		if !image.Available || image.Architecture != serverType.Architecture {
			continue
		}
		if isWanted(image) && (chosen == nil || newestFirst(*image, *chosen) < 0) {
			chosen = image
		}
		if image.Name != "" {
			usableNames = append(usableNames, image.Name)
		}
	}

	switch {
	case chosen == nil && want.IsGoldenImage:
		return nil, fmt.Errorf("image %s has not been built for %s yet; run slipway image build %[1]s",
			want.Image, serverType.Architecture)
	case chosen == nil:
		return nil, fmt.Errorf("there is no image %q for %s servers%s",
			want.Image, serverType.Architecture, text.Suggest(want.Image, usableNames))
	case chosen.Disk > serverType.Disk:
		return nil, fmt.Errorf("image %s needs a disk of %d GB, and %s has %d; "+
			"choose a larger type, or build the image on a smaller one",
			want.Image, chosen.Disk, serverType.Name, serverType.Disk)
	default:
		return chosen, nil
	}
}

// describeServerCreation returns the change that creates or replaces a server.
func describeServerCreation(s *server, project hetznerProject) Change {
	change := emptyServerChange(s, project)
	// Without a type, the creation has been refused.
	if len(s.work.Create.Types) == 0 {
		return change
	}
	change.Action = Create
	change.Details = []string{summarizeNewServer(s.want.Hetzner, s.work.Create)}
	change.Monthly = newServerPrice(s.want.Hetzner, s.work.Create, project)

	switch {
	case s.work.ReplaceID != 0:
		change.Action = Replace
		change.Details = append(change.Details, "all the data on its disk is lost, and its tasks start afresh")
		change.Monthly -= project.serverPrice(s.live)
	case s.live != nil:
		change.Action = Adopt
		change.Details = []string{"made by an order whose reply was lost"}
		change.Monthly = 0
	case s.work.GoneID != 0:
		detail := fmt.Sprintf("server %d no longer exists, so its tasks start afresh", s.work.GoneID)
		change.Details = append(change.Details, detail)
	}
	return change
}

func summarizeNewServer(want *desired.HetznerServer, create *CreateOptions) string {
	image := want.Image
	if want.IsGoldenImage {
		image += " (ID " + create.Image + ")"
	}

	parts := []string{strings.Join(create.Types, " or else "), image}
	if want.Location != "" {
		parts = append(parts, want.Location)
	}
	if want.PrivateOnly {
		parts = append(parts, "no public address")
	}
	return strings.Join(parts, ", ")
}

// newServerPrice assumes the first type and, if the spec names no location, the first that offers that type.
func newServerPrice(want *desired.HetznerServer, create *CreateOptions, project hetznerProject) inventory.Money {
	serverType := project.FindType(create.Types[0])
	location := cmp.Or(want.Location, serverType.Locations[0])
	if want.PrivateOnly {
		return serverType.Prices[location]
	}
	return serverType.Prices[location] + project.IPv4Prices[location]
}
