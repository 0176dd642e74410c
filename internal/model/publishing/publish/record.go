package publish

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// RecordSet is the records of one name and type.
type RecordSet struct {
	Type   string
	TTL    int
	Values []string
	// Stale is true if its ownership marker is from an earlier epoch.
	Stale bool
	// Conflict says why the set is not the cluster's to change. It is nil for its own.
	Conflict error
}

// Candidate is an address that a name may point at.
type Candidate struct {
	Value string `json:"value"`
	// Server is empty for an address that is no server's.
	Server string `json:"server,omitempty"`
	// Kept candidates count only if the name points at them already.
	Kept bool `json:"held,omitempty"`
	// Fallback candidates count, like held ones, if there is no other.
	Fallback bool `json:"reserve,omitempty"`
}

// RecordGoal is what a name should point at. The zero value is nothing.
type RecordGoal struct {
	Candidates []Candidate `json:"candidates,omitempty"`
	// FirstOnly takes only the first candidate that counts.
	FirstOnly bool     `json:"first,omitempty"`
	TTL       int      `json:"ttl,omitempty"`
	Types     []string `json:"types,omitempty"`
	KeepEmpty bool     `json:"keep_empty,omitempty"`
}

// RecordStep replaces a set. One with no values does not exist.
type RecordStep struct{ From, To RecordSet }

func (s RecordStep) String() string {
	from, to := s.From, s.To
	switch {
	case len(to.Values) == 0:
		return strings.TrimSpace("withdraw " + to.Type + " " + strings.Join(from.Values, " "))
	case slices.Equal(from.Values, to.Values) && from.TTL == to.TTL:
		return "renew the marker of " + to.Type
	case slices.Equal(from.Values, to.Values):
		return fmt.Sprintf("%s ttl %d (was %d)", to.Type, to.TTL, from.TTL)
	case len(from.Values) > 0:
		return fmt.Sprintf("%s %s (was %s)", to.Type, strings.Join(to.Values, " "), strings.Join(from.Values, " "))
	}
	return fmt.Sprintf("%s %s, ttl %d", s.To.Type, strings.Join(s.To.Values, " "), s.To.TTL)
}

func typeOf(value string) string {
	if strings.Contains(value, ":") {
		return "AAAA"
	}
	return "A"
}

// SortValues returns addresses in their usual spelling and numeric order, each once.
func SortValues(values []string) (ordered []string) {
	for _, value := range values {
		address, err := netip.ParseAddr(value)
		if err == nil {
			value = address.String()
		}
		ordered = append(ordered, value)
	}
	slices.SortFunc(ordered, func(a, b string) int {
		first, _ := netip.ParseAddr(a)
		second, _ := netip.ParseAddr(b)
		order := first.Compare(second)
		if order != 0 {
			return order
		}
		return strings.Compare(a, b)
	})
	return slices.Compact(ordered)
}

// OwnValues returns the values of the sets that are the cluster's.
func OwnValues(sets []RecordSet) (values []string) {
	for _, set := range sets {
		if set.Conflict == nil {
			values = append(values, set.Values...)
		}
	}
	return SortValues(values)
}

func (g RecordGoal) values(present []string) []string {
	var values, reserve []string
	for _, c := range g.Candidates {
		address, _ := netip.ParseAddr(c.Value)
		switch {
		case c.Value == "" || address.IsUnspecified() || !slices.Contains(g.Types, typeOf(c.Value)):
		case (c.Kept || c.Fallback) && !slices.Contains(present, c.Value):
		case c.Fallback:
			reserve = append(reserve, c.Value)
		default:
			values = append(values, c.Value)
		}
	}
	if len(values) == 0 {
		values = reserve
	}
	if len(values) == 0 && g.KeepEmpty {
		return slices.DeleteFunc(slices.Clone(present), func(value string) bool { return !slices.Contains(g.Types, typeOf(value)) })
	}
	if g.FirstOnly {
		values = values[:min(1, len(values))]
	}
	return SortValues(values)
}

// Steps returns the writes that take a name's sets to the goal, additions first. If another's set is in
// the way, it returns that clash too, and creates nothing; the cluster's own sets are still kept right.
func (g RecordGoal) Steps(actual []RecordSet) (steps []RecordStep, clash error) {
	values := g.values(OwnValues(actual))
	var creations, changes, removals []RecordStep
	for _, kind := range []string{"A", "AAAA"} {
		to := RecordSet{Type: kind, TTL: g.TTL, Values: slices.DeleteFunc(slices.Clone(values), func(value string) bool { return typeOf(value) != kind })}
		obstacle := find(actual, func(set RecordSet) bool { return set.Conflict != nil && (set.Type == kind || set.Type == "CNAME") })
		from := find(actual, func(set RecordSet) bool { return set.Conflict == nil && set.Type == kind })
		switch {
		case len(to.Values) == 0 && from != nil:
			removals = append(removals, RecordStep{From: *from, To: to})
		case len(to.Values) == 0:
		case obstacle != nil:
			clash = fmt.Errorf("its %s record is in the way: %w", obstacle.Type, obstacle.Conflict)
		case from == nil:
			creations = append(creations, RecordStep{To: to})
		case from.Stale || from.TTL != to.TTL || !slices.Equal(from.Values, to.Values):
			changes = append(changes, RecordStep{From: *from, To: to})
		}
	}
	if clash != nil {
		creations = nil
	}
	return slices.Concat(creations, changes, removals), clash
}

// Apply returns the sets once the step has been taken.
func (s RecordStep) Apply(sets []RecordSet) []RecordSet {
	sets = slices.DeleteFunc(slices.Clone(sets), func(set RecordSet) bool { return set.Type == s.To.Type })
	if len(s.To.Values) > 0 {
		sets = append(sets, s.To)
	}
	return sets
}
