package tasks

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/model/kubernetes/versions"
)

// warnOfDefects notes where the spec pins a version that has a defect. It needs the nodes.
func (g *graph) warnOfDefects() {
	for _, pin := range versions.InTasks(g.cluster) {
		defect, hasDefect := pin.Defect()
		if hasDefect {
			at := g.positionOfParam(pin.Task, pin.Param, g.File.Kubernetes.V.Version.At())
			g.Warnings.Add(at, "%s", defect.Describe(pin.Pin))
		}
	}
}

// warnOfOverlaps notes where the spec sets address ranges that overlap. The defaults overlap only with the network.
func (g *graph) warnOfOverlaps() {
	for _, overlap := range kubeadm.FindOverlaps(g.cluster) {
		at := g.positionOfParam(overlap.Task, overlap.Param, g.File.Hetzner.Network.V.Range.At())
		g.Warnings.Add(at, "%s", overlap)
	}
}

// positionOfParam returns the fallback if the task at index has no parameter of this name.
func (g *graph) positionOfParam(index int, name string, fallback document.Position) document.Position {
	for _, param := range g.settings[index].Params {
		if param.Key == name {
			return param.At
		}
	}
	return fallback
}
