package drift

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func TestAnErrorKeepsOnlyItsOwnResourcesDriftOpen(t *testing.T) {
	open := []cluster.Finding{
		{Kind: PublicationDrift, Subject: "load balancer shop-www"},
		{Kind: PublicationDrift, Subject: "DNS record api.shop.test"},
		{Kind: PublicationDrift, Subject: "DNS zone shop.test"},
	}
	pass := publish.Report{Errors: []string{"api: DNS record api.shop.test: no answer"}}
	assert.Equal(t, open[:1], ClearedPublication(open, pass))
}
