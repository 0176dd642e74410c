package recordings

import "maps"

// Pick returns a small set of short histories that together have every feature of the given ones. It is a greedy
// set cover: each round takes the history with the most new features for its size.
func Pick(all []Recording) []Recording {
	// fileCost is what one more file costs, counted in events.
	const fileCost = 100
	unseen := make([]map[string]bool, len(all))
	for i, run := range all {
		unseen[i] = run.Features()
	}
	var picked []Recording
	for {
		best := -1
		bestWorth := 0.0
		for i, run := range all {
			worth := float64(len(unseen[i])) / float64(fileCost+len(run.History.GetEvents()))
			if worth > bestWorth {
				best = i
				bestWorth = worth
			}
		}
		if best < 0 {
			return picked
		}
		picked = append(picked, all[best])
		seen := maps.Clone(unseen[best])
		for _, features := range unseen {
			maps.DeleteFunc(features, func(feature string, _ bool) bool { return seen[feature] })
		}
	}
}
