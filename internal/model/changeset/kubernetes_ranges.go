package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
)

// checkAddressRanges refuses to start a cluster whose ranges overlap. A cluster that exists cannot change the ranges of
// its pods and Services, so it is only warned.
func checkAddressRanges(in Input, servers roster, out *draft) {
	hasNodes := slices.ContainsFunc(servers, func(s *server) bool { return s.record.hasJoinedKubernetes() })
	exists := hasNodes || in.State.Kubernetes.Initialised

	for _, overlap := range kubeadm.FindOverlaps(in.Desired) {
		place := in.placeOf(overlap.String())
		if exists {
			out.warn("%s%s, so traffic to the shared addresses may go astray; "+
				"only a new cluster can have other ranges for its pods and Services", place, overlap.Problem)
		} else {
			out.refuse("%s%s", place, overlap)
		}
	}
}
