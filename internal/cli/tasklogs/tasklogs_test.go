package tasklogs

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLastArgumentIsATaskOrElseAServer(t *testing.T) {
	for name, test := range map[string]struct {
		args      []string
		task      string
		servers   []string
		isRefused bool
	}{
		"a task":                   {args: []string{"os"}, task: "os"},
		"a server":                 {args: []string{"web"}, servers: []string{"web"}},
		"both a task and a server": {args: []string{"db"}, task: "db"},
		"two servers":              {args: []string{"db", "web"}, isRefused: true},
		"neither":                  {args: []string{"cache"}, isRefused: true},
	} {
		t.Run(name, func(t *testing.T) {
			var options Options
			err := options.addLastArgument(test.args, []string{"os", "db"}, []string{"web", "db"})
			assert.Equal(t, test.isRefused, err != nil)
			assert.Equal(t, test.task, options.Selection.Task)
			assert.Equal(t, test.servers, options.Filter.Servers)
		})
	}
}
