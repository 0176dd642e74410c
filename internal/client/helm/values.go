package helm

import (
	"encoding/json"
	"slices"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// jsonObject is a decoded JSON object. It is the only form in which Helm takes values, and gives objects to templates.
type jsonObject = map[string]any

// mergeValues merges a release's values as helm merges its -f files, and then sets the secrets.
// A null is kept, so that it removes the chart's default.
func mergeValues(release manifests.Release) (jsonObject, error) {
	values := jsonObject{}
	for _, encoded := range release.Values {
		var overrides jsonObject
		if err := json.Unmarshal(encoded, &overrides); err != nil {
			return nil, err
		}
		mergeInto(values, overrides)
	}
	for _, secret := range release.Secrets {
		mergeInto(values, asValues(secret))
	}
	return values, nil
}

// asValues returns values that have only the secret, at its path.
func asValues(secret manifests.SecretValue) jsonObject {
	last := len(secret.Path) - 1
	values := jsonObject{secret.Path[last]: secret.Value}
	for _, key := range slices.Backward(secret.Path[:last]) {
		values = jsonObject{key: values}
	}
	return values
}

// mergeInto merges objects key by key. Any other value, even a list, replaces what was there.
func mergeInto(base, overrides jsonObject) {
	for key, override := range overrides {
		baseObject, isBaseObject := base[key].(jsonObject)
		overrideObject, isOverrideObject := override.(jsonObject)
		if isBaseObject && isOverrideObject {
			mergeInto(baseObject, overrideObject)
		} else {
			base[key] = override
		}
	}
}
