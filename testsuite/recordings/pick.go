package recordings

import "maps"

// Pick chooses few and short histories that have, between them, every feature that any of the given ones has.
func Pick(all []Recording) []Recording {
	// fileCost is what one more file costs, counted in events.
	const fileCost = 100
	unseen := make([]map[string]bool, len(all))
	for i, run := range all {
		unseen[i] = run.Features()
	}
	var picked []Recording
	for {
		best, bestWorth := -1, 0.0
		for i, run := range all {
			worth := float64(len(unseen[i])) / float64(fileCost+len(run.History.GetEvents()))
			if worth > bestWorth {
				best, bestWorth = i, worth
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
