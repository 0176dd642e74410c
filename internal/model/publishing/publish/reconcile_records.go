package publish

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
)

// recordReconciler is the step of a pass that creates and updates a service's DNS record.
type recordReconciler struct{ pass }

// reconcile reconciles the record of a service that has one.
func (r recordReconciler) reconcile(service desired.Service) {
	record := DNSRecord{Spec: *service.Record}
	name := record.Spec.FullName()
	previous := r.state.findActiveRecord(record)

	request := RecordRequest{
		Request: r.newRequest(),
		Record:  record.Spec,
		Goal:    r.goal(service),
	}
	if previous != nil {
		request.PreviousCredentials = r.state.fallbackCredentials(previous.Resource)
	}

	outcome := r.sendIfResolved(request)
	errorMessage := r.reporter.addOutcome(service.Name, KindRecord, name, outcome)
	if !outcome.describesResource() {
		if previous != nil {
			previous.Error = errorMessage
		}
		return
	}

	// The provider knows only addresses. The candidates say which servers they belong to.
	for _, candidate := range request.Goal.Candidates {
		if candidate.Server != "" && slices.Contains(outcome.Addresses, candidate.Value) {
			outcome.Servers = append(outcome.Servers, candidate.Server)
		}
	}
	if len(outcome.Addresses) == 0 && errorMessage == "" {
		r.reporter.addWarning("%s: %s has no address to point at", service.Name, name)
	}

	record.Resource = r.newResource(service, outcome, errorMessage)
	if previous != nil {
		record.Credentials = r.credentialsToKeep(previous.Resource, outcome)
	}
	r.state.trackRecord(previous, record, outcome.Found)
}

// sendIfResolved sends the request, unless the host name of a candidate did not resolve.
// The record may hold that server's address, and the request would remove it for no good reason.
func (r recordReconciler) sendIfResolved(request RecordRequest) Outcome {
	for _, candidate := range request.Goal.Candidates {
		lacksAddress := candidate.Value == "" && !candidate.Kept
		if lacksAddress && r.observed.Server(candidate.Server).Unresolved {
			return Outcome{Error: "the host name of " + candidate.Server + " does not resolve, so the record stays as it is"}
		}
	}
	return r.providers.ReconcileRecord(request)
}

// goal returns what the service's record should point at. In the mode load_balancer that is the first of these that
// exists: the load balancers, the spec's publish addresses, or one instance.
func (r recordReconciler) goal(service desired.Service) RecordGoal {
	record := service.Record
	goal := RecordGoal{
		TTL:       record.TTL,
		Types:     record.Types,
		KeepEmpty: record.KeepEmpty || r.observed.servesAPI(service.Name),
	}

	if record.Mode == desired.RecordToBalancer {
		goal.Candidates = r.balancerCandidates(service)
		if len(goal.Candidates) == 0 {
			goal.Candidates = publishAddressCandidates(service)
		}
		if len(goal.Candidates) > 0 {
			return goal
		}
	}

	goal.FirstOnly = record.Mode != desired.RecordDirectMulti
	goal.Candidates = r.instanceCandidates(service)
	return goal
}

// balancerCandidates returns the addresses of the service's load balancers.
// An nginx that is down, or whose server is draining, is only a fallback.
func (r recordReconciler) balancerCandidates(service desired.Service) []Candidate {
	var candidates []Candidate
	for _, lb := range r.state.LoadBalancers {
		if lb.Service != service.Name || lb.PendingDeletion || !lb.Verified {
			continue
		}

		// An nginx that listens on all addresses has none of its own, and its server may be behind the address that
		// the spec gives, so the spec's address wins.
		listensEverywhere := lb.Spec.Nginx.Listen == "" || lb.Spec.Nginx.Listen == "::"
		if lb.isNginx() && listensEverywhere && len(service.PublishAddresses) > 0 {
			return nil
		}
		if lb.isNginx() && r.observed.Server(lb.Edge).Off {
			continue
		}

		edgeIsDraining := lb.isNginx() && r.state.findDrainMark(lb.Edge) != nil
		for _, address := range lb.Addresses {
			candidates = append(candidates, Candidate{
				Value:    address,
				Server:   lb.Edge,
				Fallback: lb.Down || edgeIsDraining,
			})
		}
	}
	return candidates
}

func publishAddressCandidates(service desired.Service) []Candidate {
	var candidates []Candidate
	for _, address := range service.PublishAddresses {
		candidates = append(candidates, Candidate{Value: address})
	}
	return candidates
}

func (r recordReconciler) instanceCandidates(service desired.Service) []Candidate {
	var candidates []Candidate
	for i, instance := range r.state.findService(service.Name).Instances {
		// Resolvers cache a missing name for longer than a restart takes, so a drain never empties a record.
		isFallback := r.state.isDrainingTemporarily(instance) || r.isAPIInstanceThatMayReturn(service.Name, instance)
		if instance.Membership == Excluded && !isFallback {
			continue
		}

		address := instance.Address
		if service.Instances[i].Private != service.Record.Private {
			address = r.observed.Server(instance.Server).Address(service.Record.Private)
		}
		candidates = append(candidates, Candidate{
			Value:    address,
			Server:   instance.Server,
			Kept:     instance.Membership == Kept,
			Fallback: isFallback,
		})
	}
	return candidates
}
