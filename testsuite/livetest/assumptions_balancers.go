package livetest

import "time"

// healthLimit is how long Slipway waits for a new target, with the health check that the probe also uses.
const healthLimit = 30 * time.Second

// healthReading is the status of the probe's target, with the times of the request that has read it.
type healthReading struct {
	exchange
	status string
}

// probeHealth returns the readings of the probe's target, up to the first in which it is healthy.
func probeHealth(t timeline) (readings []healthReading) {
	for _, e := range t.calls(probeClient, "GET /load_balancers/*") {
		balancer := e.reply.Balancer
		if balancer == nil || len(balancer.Targets) == 0 || len(balancer.Targets[0].HealthStatus) == 0 {
			continue
		}
		status := balancer.Targets[0].HealthStatus[0].Status
		readings = append(readings, healthReading{e, status})
		if status == "healthy" {
			break
		}
	}
	return readings
}

func newTargetIsNotHealthy(t timeline, seen *evidence) {
	for _, reading := range probeHealth(t) {
		seen.witness(reading.status != "healthy", "%s", reading.status)
	}
}

func targetBecomesHealthy(t timeline, seen *evidence) {
	readings := probeHealth(t)
	for _, reading := range readings {
		waited := reading.Began.Sub(readings[0].Ended)
		if reading.status == "healthy" {
			seen.witness(true, "healthy after %s", max(waited, 0).Round(time.Second))
		} else if waited > healthLimit {
			seen.expect(false, "%s after more than %s", reading.status, healthLimit)
		}
	}
}

func repeatedBalancerChange(t timeline, seen *evidence) {
	for verb, codes := range map[string][]string{
		"attach_to_network": {"load_balancer_already_attached"},
		"add_target":        {"target_already_defined"},
		"remove_target":     {"load_balancer_target_not_found", "not_found"},
	} {
		for i, e := range t.calls(probeClient, "POST /load_balancers/*/actions/"+verb) {
			if i > 0 {
				expectAnswer(seen, e, codes...)
			}
		}
	}
}
