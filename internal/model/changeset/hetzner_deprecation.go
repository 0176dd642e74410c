package changeset

import (
	"maps"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// warnOfDeprecatedSettings is for a server that stays. It keeps running, but one day the spec can no longer replace it
// or add to its pool. The fallback types are left out, since listing a deprecated type there is the cure.
func warnOfDeprecatedSettings(s *server, project hetznerProject, out *draft) {
	want := s.want.Hetzner
	serverType := project.FindType(want.Type)
	if serverType == nil {
		return
	}
	warnOfDeprecatedType(s, serverType, s.live.Location, out)

	image, err := chooseImage(want, serverType, project)
	if err == nil {
		warnOfDeprecatedImage(s, image, out)
	}
}

// warnOfDeprecatedType takes an empty location to mean any that offers the type.
func warnOfDeprecatedType(s *server, serverType *inventory.ServerType, location string, out *draft) {
	for _, where := range slices.Sorted(maps.Keys(serverType.UnavailableAfter)) {
		mayBeChosen := location == "" && slices.Contains(serverType.Locations, where)
		if where == location || mayBeChosen {
			out.warn("%s: server type %s is deprecated in %s, and no server can be created with it after %s; "+
				"choose another, and list this one in fallback_types to leave running servers as they are",
				s.subject(), serverType.Name, where, formatDate(serverType.UnavailableAfter[where]))
			return
		}
	}
}

func warnOfDeprecatedImage(s *server, image *inventory.Image, out *draft) {
	if !image.UnavailableAfter.IsZero() {
		out.warn("%s: image %s is deprecated, and no server can be created from it after %s; "+
			"choose a newer one, which leaves running servers as they are",
			s.subject(), image.Name, formatDate(image.UnavailableAfter))
	}
}

func formatDate(date time.Time) string { return date.UTC().Format(time.DateOnly) }
