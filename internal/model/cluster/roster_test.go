package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnApplyLiftsNoProtectionOutsideItsFilter(t *testing.T) {
	s := State{Roster: []Member{{Name: "a", Protect: true}, {Name: "b", Protect: true}, {Name: "old", Protect: true}}}
	next := []Member{{Name: "a"}, {Name: "b"}, {Name: "new"}}
	s.KeepProtectionOutside(Filter{Servers: []string{"a"}}, next, []Rename{{From: "old", To: "new"}})
	assert.Equal(t, []Member{{Name: "a"}, {Name: "b", Protect: true}, {Name: "new", Protect: true}}, next)
}
