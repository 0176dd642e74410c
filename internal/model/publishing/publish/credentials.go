package publish

import "github.com/slipway/slipway/internal/base/digest"

// RequireCredentials has the next pass fail where the published credentials are refused, as the apply that brought them must.
func (s *State) RequireCredentials() { s.strict = true }

// fallback returns the credentials that have worked for a resource, if they are worth a try after the published ones.
func (p *pass) fallback(before Resource) digest.Digest {
	if p.strict || before.Credentials == p.Credentials {
		return ""
	}
	return before.Credentials
}

// credentialsAfter returns those to keep on the books. The published ones take over once they have worked, or see another resource.
func (p *pass) credentialsAfter(before Resource, outcome Outcome) digest.Digest {
	if outcome.UsedPreviousCredentials {
		addLine(&p.report.Warnings, "%s: the last apply's credentials are refused, so earlier ones were used; apply with the right ones",
			before.Service)
	}
	if outcome.UsedPreviousCredentials || outcome.Error != "" && outcome.ID == before.ID && before.Credentials != "" {
		return before.Credentials
	}
	return p.Credentials
}
