package rollout

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/task/dag"
)

func TestServersThatOthersWaitForStartFirst(t *testing.T) {
	independent := []dag.Step{{Task: "db"}, {Task: "backup", After: []int{0}}}
	dependent := []dag.Step{{Task: "base"}, {Task: "app", Awaits: []int{0}}}

	tests := map[string]struct {
		servers [][]dag.Step
		want    StartOrder
	}{
		"both kinds": {
			servers: [][]dag.Step{dependent, independent, dependent, nil},
			want:    StartOrder{Independent: []int{1, 3}, Dependent: []int{0, 2}, Delay: dag.HeadStart(2)},
		},
		"no delay without dependent servers": {
			servers: [][]dag.Step{independent},
			want:    StartOrder{Independent: []int{0}},
		},
		"no delay without independent servers": {
			servers: [][]dag.Step{dependent},
			want:    StartOrder{Dependent: []int{0}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, NewStartOrder(test.servers))
		})
	}
}
