package protocol

// ControlPassedOn reports whether every workflow that is at work for the run has been sent its last command.
func (p *RunProgress) ControlPassedOn() bool {
	awaitsGates := p.Phase == PhaseConvergence && p.Convergence != nil && !p.Convergence.Ended()
	if p.Phase == PhaseServers || p.Phase == PhaseScaleDown || awaitsGates {
		return p.ControlSent == p.Control.Seq
	}
	return true
}
