package publish

import "github.com/slipway/slipway/internal/base/digest"

// RequireCredentials makes the next pass fail wherever the published credentials are denied, so that the apply that
// brought them fails. Later passes fall back to the credentials that last worked, and keep the services published.
func (s *State) RequireCredentials() {
	s.noCredentialFallback = true
}

// fallbackCredentials returns the credentials to try for a resource if the published ones are denied, or "".
func (s *State) fallbackCredentials(resource Resource) digest.Digest {
	if s.noCredentialFallback || resource.Credentials == s.Credentials {
		return ""
	}
	return resource.Credentials
}

// credentialsToKeep returns the credentials to store with a resource after a request.
// The published ones replace the previous ones once they have worked, or have found another resource.
func (p pass) credentialsToKeep(previous Resource, outcome Outcome) digest.Digest {
	if outcome.UsedPreviousCredentials {
		p.reporter.addWarning(
			"%s: the last apply's credentials are refused, so earlier ones were used; apply with the right ones",
			previous.Service)
		return previous.Credentials
	}

	failedOnSameResource := outcome.Error != "" && outcome.ID == previous.ID
	if failedOnSameResource && previous.Credentials != "" {
		return previous.Credentials
	}
	return p.state.Credentials
}
