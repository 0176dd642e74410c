package payload

import (
	"context"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

const reasonWithheld = "the reason is not shown, since it depends on a secret"

// SecretParamNames returns the names of the parameters that are declared as secrets.
func SecretParamNames(params []desired.Param) (names []string) {
	for _, param := range params {
		if param.Secret != "" {
			names = append(names, param.Name)
		}
	}
	return names
}

// withholdSecrets takes the reason out of each fault that may tell of a secret. A template can change a value in any
// way, and a function can quote any part of it, so no mask would fit. A reason is only kept if the template fails in
// the same words with random text in place of the secrets.
func withholdSecrets(ctx context.Context, r request, facts TemplateData, secrets []string, results []result) error {
	failed := slices.ContainsFunc(results, func(one result) bool { return one.Fault != nil })
	if !failed || len(secrets) == 0 {
		return nil
	}
	facts.Params = maps.Clone(facts.Params)
	for _, name := range secrets {
		facts.Params[name] = rand.Text()
	}
	r.Params = nil
	if err := r.setFacts(facts); err != nil {
		return err
	}
	control, err := processes.render(ctx, r)
	if err != nil {
		return err
	}
	// This part of a message is taken from the template's source.
	action := regexp.MustCompile(`(?s)^at <.*?>: (error calling \w+: )?`)
	for i, one := range results {
		if one.Fault == nil || control.failsAlike(i, one.Fault) {
			continue
		}
		one.Fault.Message = action.FindString(one.Fault.Message) + reasonWithheld
	}
	return nil
}

func (r reply) failsAlike(template int, fault *FileError) bool {
	if template >= len(r.Results) || r.Results[template].Fault == nil {
		return false
	}
	return r.Results[template].Fault.Message == fault.Message
}
