package nginxconf

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func TestWhereNginxListens(t *testing.T) {
	both := publish.Server{Public: "192.0.2.1", Private: "10.0.0.1"}

	tests := map[string]struct {
		listen      string
		edge        publish.Server
		wantListen  string
		wantAddress string
		wantError   bool
	}{
		"everywhere by default":      {"", both, "", "192.0.2.1", false},
		"also on IPv6 if it has one": {"", publish.Server{Public: "2001:db8::1"}, "::", "2001:db8::1", false},
		"on a private server":        {"", publish.Server{Private: "10.0.0.1"}, "", "10.0.0.1", false},
		"on the public address":      {"public", both, "192.0.2.1", "192.0.2.1", false},
		"on the private address":     {"private", both, "10.0.0.1", "10.0.0.1", false},
		"on a given address":         {"192.0.2.7", both, "192.0.2.7", "192.0.2.7", false},
		"not everywhere instead":     {"private", publish.Server{Public: "192.0.2.1"}, "", "192.0.2.1", true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			request := publish.BalancerRequest{Edge: test.edge}
			request.Balancer.Port = 80
			request.Balancer.Nginx.Listen = test.listen
			_, files := Goal(request, nil)

			assert.Equal(t, test.wantListen, files[0].Listen)
			assert.Equal(t, test.wantAddress, ClientAddress(request))
			assert.Equal(t, test.wantError, CheckListenAddress(request) != nil)
		})
	}
}

func TestARenamedServerOfUnknownHealthKeepsItsBackend(t *testing.T) {
	request := publish.BalancerRequest{
		Members: []publish.Member{{Server: "new", FormerName: "old", Membership: publish.Kept}},
	}
	current := []publish.Backend{{Target: "10.0.0.2:80", Server: "old"}, {Target: "10.0.0.3:80"}}
	RenameBackends(current, request.Members)
	request.Balancer.Port = 80
	_, files := Goal(request, current)

	assert.Equal(t, []publish.Backend{{Target: "10.0.0.2:80", Server: "new"}}, files[0].Backends)
}
