package payload

import (
	"context"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

const redactedReason = "the reason is not shown, since it depends on a secret"

// secretParamNames returns the names of the parameters that are declared as secrets.
func secretParamNames(params []desired.Param) []string {
	var names []string
	for _, param := range params {
		if param.Secret != "" {
			names = append(names, param.Name)
		}
	}
	return names
}

// redactErrors removes the reason from each error in results that may reveal a secret.
//
// Masks would not do: a template can transform a value in any way, and a function can quote any part of it. So the
// templates are rendered again with random text in place of the secrets, and a reason is only kept if it is the same.
func redactErrors(
	ctx context.Context, req request, data TemplateData, secretParams []string, results []templateResult,
) error {
	hasFailed := slices.ContainsFunc(results, func(result templateResult) bool { return result.Err != nil })
	if !hasFailed || len(secretParams) == 0 {
		return nil
	}

	data.Params = maps.Clone(data.Params)
	for _, name := range secretParams {
		data.Params[name] = rand.Text()
	}
	withoutSecrets, err := sharedPool.render(ctx, req, data)
	if err != nil {
		return err
	}

	// This part of a message comes from the template's source, so it can stay.
	action := regexp.MustCompile(`(?s)^at <.*?>: (error calling \w+: )?`)
	for i, result := range results {
		if result.Err != nil && !withoutSecrets.hasError(i, result.Err.Message) {
			result.Err.Message = action.FindString(result.Err.Message) + redactedReason
		}
	}
	return nil
}

// hasError reports whether the template at an index has failed with this message.
func (r response) hasError(index int, message string) bool {
	if index >= len(r.Results) || r.Results[index].Err == nil {
		return false
	}
	return r.Results[index].Err.Message == message
}
