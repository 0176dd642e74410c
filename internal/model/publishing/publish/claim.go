package publish

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/ownership"
)

// CheckOwnership returns why the owner must leave a resource with these labels alone, or nil. rename is the setting that avoids the clash.
func CheckOwnership(owner ownership.Owner, labels map[string]string, rename string) error {
	other := labels[ownership.LabelCluster]
	switch {
	case owner.Owns(labels) || other == owner.Cluster:
		return owner.Check("it", labels)
	case other != "":
		return fmt.Errorf("it belongs to cluster %s, so it is left alone; choose another %s", text.Line(other, 63), rename)
	}
	return fmt.Errorf("it exists and Slipway did not make it, so it is left alone; remove it, or choose another %s", rename)
}

// FormatOwnerLabels is the owner's labels in a line, for places that have no labels.
func FormatOwnerLabels(owner ownership.Owner) string {
	return fmt.Sprintf("slipway/uid=%s slipway/cluster=%s slipway/epoch=%d", owner.UID, owner.Cluster, owner.Epoch)
}

// ParseOwnerLabels returns the labels in a line that Stamp has written.
func ParseOwnerLabels(line string) map[string]string {
	labels := map[string]string{}
	for word := range strings.FieldsSeq(line) {
		key, value, found := strings.Cut(word, "=")
		if found && strings.HasPrefix(key, "slipway/") {
			labels[key] = value
		}
	}
	return labels
}

// Epoch returns the one in a resource's labels, or zero.
func Epoch(labels map[string]string) int {
	epoch, _ := strconv.Atoi(labels[ownership.LabelEpoch]) // One that cannot be read is older than any.
	return epoch
}
