package publish

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// RecordSet is the records of one name and one type, as a provider has them.
type RecordSet struct {
	Type   string
	TTL    int
	Values []string
	// Stale is true if its ownership labels are from an earlier epoch.
	Stale bool
	// Conflict says why the cluster must not change the set. It is nil for the cluster's own.
	Conflict error
}

// Candidate is an address that a name may point at.
type Candidate struct {
	Value string `json:"value"`
	// Server is empty for an address that belongs to no server.
	Server string `json:"server,omitempty"`
	// Kept candidates count only if the name points at them already.
	Kept bool `json:"held,omitempty"`
	// Fallback candidates count only if the name points at them already, and no other candidate counts.
	Fallback bool `json:"reserve,omitempty"`
}

// RecordGoal says what a name should point at. The zero value means nothing, and so deletes the records.
type RecordGoal struct {
	Candidates []Candidate `json:"candidates,omitempty"`
	// FirstOnly takes only the first candidate that counts.
	FirstOnly bool `json:"first,omitempty"`
	TTL       int  `json:"ttl,omitempty"`
	// Types holds A, AAAA or both.
	Types []string `json:"types,omitempty"`
	// KeepEmpty keeps the present values if no candidate counts.
	KeepEmpty bool `json:"keep_empty,omitempty"`
}

// Steps returns the writes that take a name's record sets to the goal: creations, then updates, then deletions.
//
// If someone else's set is in the way, it also returns an error, and the steps create nothing.
// They still keep the cluster's own sets correct.
func (g RecordGoal) Steps(actual []RecordSet) ([]RecordStep, error) {
	values := g.values(OwnValues(actual))

	var creations, updates, deletions []RecordStep
	var conflict error
	for _, recordType := range []string{"A", "AAAA"} {
		want := RecordSet{
			Type:   recordType,
			TTL:    g.TTL,
			Values: valuesOfTypes(values, recordType),
		}
		own := find(actual, func(set RecordSet) bool { return set.Conflict == nil && set.Type == recordType })
		foreign := find(actual, func(set RecordSet) bool {
			return set.Conflict != nil && (set.Type == recordType || set.Type == "CNAME")
		})

		switch {
		case len(want.Values) == 0:
			if own != nil {
				deletions = append(deletions, RecordStep{From: *own, To: want})
			}
		case foreign != nil:
			conflict = fmt.Errorf("its %s record is in the way: %w", foreign.Type, foreign.Conflict)
		case own == nil:
			creations = append(creations, RecordStep{To: want})
		case own.Stale || own.TTL != want.TTL || !slices.Equal(own.Values, want.Values):
			updates = append(updates, RecordStep{From: *own, To: want})
		}
	}

	if conflict != nil {
		creations = nil
	}
	return slices.Concat(creations, updates, deletions), conflict
}

// values returns the addresses that the name should have, given those that it has now.
func (g RecordGoal) values(present []string) []string {
	var values, fallbacks []string
	for _, candidate := range g.Candidates {
		mustBePresent := candidate.Kept || candidate.Fallback
		if !g.accepts(candidate.Value) || mustBePresent && !slices.Contains(present, candidate.Value) {
			continue
		}

		if candidate.Fallback {
			fallbacks = append(fallbacks, candidate.Value)
		} else {
			values = append(values, candidate.Value)
		}
	}

	if len(values) == 0 {
		values = fallbacks
	}
	if len(values) == 0 && g.KeepEmpty {
		return valuesOfTypes(present, g.Types...)
	}
	if g.FirstOnly && len(values) > 1 {
		values = values[:1]
	}
	return SortValues(values)
}

// accepts reports whether a value can be published in a record of one of the goal's types.
func (g RecordGoal) accepts(value string) bool {
	address, _ := netip.ParseAddr(value) // A placeholder does not parse, and is accepted.
	return value != "" && !address.IsUnspecified() && slices.Contains(g.Types, recordTypeOf(value))
}

func recordTypeOf(value string) string {
	if strings.Contains(value, ":") {
		return "AAAA"
	}
	return "A"
}

func valuesOfTypes(values []string, types ...string) []string {
	hasOtherType := func(value string) bool { return !slices.Contains(types, recordTypeOf(value)) }
	return slices.DeleteFunc(slices.Clone(values), hasOtherType)
}

// SortValues returns addresses in their canonical spelling and numeric order, without duplicates.
// Values that are not addresses come first, in alphabetical order.
func SortValues(values []string) []string {
	var sorted []string
	for _, value := range values {
		address, err := netip.ParseAddr(value)
		if err == nil {
			value = address.String()
		}
		sorted = append(sorted, value)
	}

	slices.SortFunc(sorted, func(a, b string) int {
		addressA, _ := netip.ParseAddr(a)
		addressB, _ := netip.ParseAddr(b)
		return cmp.Or(addressA.Compare(addressB), strings.Compare(a, b))
	})
	return slices.Compact(sorted)
}

// OwnValues returns the sorted values of the sets that belong to the cluster.
func OwnValues(sets []RecordSet) []string {
	var values []string
	for _, set := range sets {
		if set.Conflict == nil {
			values = append(values, set.Values...)
		}
	}
	return SortValues(values)
}

// RecordStep replaces one record set. A set with no values stands for one that does not exist.
type RecordStep struct {
	From RecordSet
	To   RecordSet
}

// String returns the step as users see it, such as "A 192.0.2.2 (was 192.0.2.1)".
func (s RecordStep) String() string {
	from := strings.Join(s.From.Values, " ")
	to := strings.Join(s.To.Values, " ")
	sameValues := slices.Equal(s.From.Values, s.To.Values)

	switch {
	case len(s.To.Values) == 0:
		return strings.TrimSpace("withdraw " + s.To.Type + " " + from)
	case sameValues && s.From.TTL == s.To.TTL:
		return "renew the marker of " + s.To.Type
	case sameValues:
		return fmt.Sprintf("%s ttl %d (was %d)", s.To.Type, s.To.TTL, s.From.TTL)
	case len(s.From.Values) > 0:
		return fmt.Sprintf("%s %s (was %s)", s.To.Type, to, from)
	default:
		return fmt.Sprintf("%s %s, ttl %d", s.To.Type, to, s.To.TTL)
	}
}

// Apply returns a name's sets as they are after the step.
func (s RecordStep) Apply(sets []RecordSet) []RecordSet {
	sets = slices.DeleteFunc(slices.Clone(sets), func(set RecordSet) bool { return set.Type == s.To.Type })
	if len(s.To.Values) > 0 {
		sets = append(sets, s.To)
	}
	return sets
}

// Change describes the steps that were taken for the request. before has the name's values from before those steps.
//
// A record that is withdrawn for lack of healthy instances is an update and not a deletion, since the name stays in
// the spec and comes back.
func (r RecordRequest) Change(before []string, taken []RecordStep) Change {
	var descriptions []string
	for _, step := range taken {
		descriptions = append(descriptions, step.String())
	}

	change := Change{
		Kind:   KindRecord,
		Name:   r.Record.FullName(),
		Action: Update,
		Detail: strings.Join(descriptions, "; "),
	}
	switch {
	case r.Delete:
		change.Action = Delete
		change.Detail = strings.Join(before, " ")
	case len(before) == 0:
		change.Action = Create
	}
	return change
}
