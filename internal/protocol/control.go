package protocol

// ControlPassedOn reports whether every workflow that is at work for the run has been sent its last command.
// While the run applies manifests or publishes there is none: it heeds commands itself.
func (p *RunProgress) ControlPassedOn() bool {
	awaitsGates := p.Convergence != nil && !p.Convergence.Ended()
	if !p.Phase.Directs() || p.Phase == PhaseConvergence && !awaitsGates {
		return true
	}
	return p.ControlSent == p.Control.Seq
}
