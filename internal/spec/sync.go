package spec

import (
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// convertSync checks and converts the sync section. The jitter defaults to a tenth of the interval.
func convertSync(in *source.Input) desired.Sync {
	section := in.File.Sync
	every := time.Duration(section.Every.V)
	settings := desired.Sync{
		Every:  text.Duration(every),
		Jitter: schema.DurationOr(section.Jitter, every/10),
	}

	switch {
	case every%time.Second != 0:
		in.Problems.Add(section.Every.At(), "a schedule counts in whole seconds; write every like 30s or 5m")
	case section.Jitter.Valid && !section.Every.IsSet():
		in.Problems.Add(section.Jitter.At(), "there is no schedule to spread out; set sync.every, or remove jitter")
	case section.Every.Valid && settings.Jitter >= settings.Every:
		in.Problems.Add(section.Jitter.At(), "jitter delays each sync by up to this much; make it less than every")
	}

	if section.Repair.Valid {
		// An empty list means that nothing is repaired, whereas nil means the default.
		settings.Repair = []desired.Repair{}
		for _, repair := range schema.SortedStrings(section.Repair.V) {
			settings.Repair = append(settings.Repair, desired.Repair(repair))
		}
	}
	return settings
}
