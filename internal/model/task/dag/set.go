package dag

import "math/bits"

// Set is a set of server indexes. It takes one bit for each, so that a workflow's state can hold thousands.
type Set []byte

// Has reports whether i is in the set.
func (s Set) Has(i int) bool { return i/8 < len(s) && s[i/8]&(1<<(i%8)) != 0 }

// Add puts i in the set, and reports whether it was missing before.
func (s *Set) Add(i int) bool {
	if s.Has(i) {
		return false
	}
	for len(*s) <= i/8 {
		*s = append(*s, 0)
	}
	(*s)[i/8] |= 1 << (i % 8)
	return true
}

// Len returns the number of members.
func (s Set) Len() int {
	count := 0
	for _, octet := range s {
		count += bits.OnesCount8(octet)
	}
	return count
}

// Pick returns the items whose indexes are in the set.
func Pick[T any](s Set, items []T) []T {
	var picked []T
	for i, item := range items {
		if s.Has(i) {
			picked = append(picked, item)
		}
	}
	return picked
}
