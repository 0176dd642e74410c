package publish

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/ownership"
)

// maxLabelValue is the longest value that a Hetzner label can have.
const maxLabelValue = 63

// CheckOwnership returns an error if the owner must leave a resource with these labels alone.
// nameKey is the key in the spec with which the user can choose another name, such as "dns.name".
func CheckOwnership(owner ownership.Owner, labels map[string]string, nameKey string) error {
	labelledCluster := labels[ownership.LabelCluster]
	switch {
	case owner.Owns(labels) || labelledCluster == owner.Cluster:
		return owner.Check("it", labels)
	case labelledCluster != "":
		return fmt.Errorf("it belongs to cluster %s, so it is left alone; choose another %s",
			text.Line(labelledCluster, maxLabelValue), nameKey)
	default:
		return fmt.Errorf("it exists and Slipway did not make it, so it is left alone; remove it, or choose another %s",
			nameKey)
	}
}

// FormatOwnerLabels returns the owner's labels as one line, for places that have no labels: a comment in an nginx
// file, or a TXT record. The line is a stored format.
func FormatOwnerLabels(owner ownership.Owner) string {
	return fmt.Sprintf("slipway/uid=%s slipway/cluster=%s slipway/epoch=%d", owner.UID, owner.Cluster, owner.Epoch)
}

// ParseOwnerLabels returns the labels in a line from FormatOwnerLabels. It ignores all other words.
func ParseOwnerLabels(line string) map[string]string {
	labels := map[string]string{}
	for word := range strings.FieldsSeq(line) {
		key, value, isPair := strings.Cut(word, "=")
		if isPair && strings.HasPrefix(key, "slipway/") {
			labels[key] = value
		}
	}
	return labels
}

// Epoch returns the epoch in a resource's labels. One that is missing or unreadable is zero, which is older than any.
func Epoch(labels map[string]string) int {
	epoch, _ := strconv.Atoi(labels[ownership.LabelEpoch])
	return epoch
}
