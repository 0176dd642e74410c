package helm

import (
	"encoding/json"
	"slices"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// table is a level of a chart's values, in the only form that Helm takes.
type table = map[string]any

// valuesOf lays the values over each other as helm does its -f files. A null stays, so that it removes the chart's default.
func valuesOf(release manifests.Release) (table, error) {
	values := table{}
	for _, encoded := range release.Values {
		var layer table
		if err := json.Unmarshal(encoded, &layer); err != nil {
			return nil, err
		}
		overlay(values, layer)
	}
	for _, secret := range release.Secrets {
		last := len(secret.Path) - 1
		layer := table{secret.Path[last]: secret.Value}
		for _, key := range slices.Backward(secret.Path[:last]) {
			layer = table{key: layer}
		}
		overlay(values, layer)
	}
	return values, nil
}

func overlay(base, layer table) {
	for key, value := range layer {
		below, wasTable := base[key].(table)
		if above, isTable := value.(table); wasTable && isTable {
			overlay(below, above)
		} else {
			base[key] = value
		}
	}
}
