package credentials

import (
	"context"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// clusterTokenName is what messages call the cluster's own token.
const clusterTokenName = "HCLOUD_TOKEN"

// HetznerProject is a client for the project of one token, which need not be the cluster's own.
type HetznerProject struct {
	hetznerapi.Client
	tokenName string
}

// HetznerProject opens the project of the token with this secret name or, with no name, the cluster's own project.
func (s Set) HetznerProject(secretName string) (HetznerProject, error) {
	access := s.stored.Hetzner
	tokenName := clusterTokenName
	if secretName != "" {
		access.Token = s.stored.Secrets[secretName]
		tokenName = "the token " + secretName
	}
	if access.Token == "" {
		return HetznerProject{}, Denied("%s is not among the stored credentials; set it, and run slipway apply", tokenName)
	}

	client, err := s.resolver.Hetzner.Open(hetzneraccess.Account{Access: access, Owner: s.owner})
	return HetznerProject{Client: client, tokenName: tokenName}, err
}

// Classify is hetznerapi.Classify, except that a rejected token is Denied, and the message names the token in use.
func (p HetznerProject) Classify(doing string, err error) error {
	classified := hetznerapi.Classify(doing, err)
	if !hcloud.IsError(err, hcloud.ErrorCodeUnauthorized, hcloud.ErrorCodeForbidden) {
		return classified
	}

	message := strings.Replace(failure.Message(classified), clusterTokenName, p.tokenName, 1)
	return Denied("%s", message)
}

// AwaitWrite takes the results of a call that writes. It classifies the error, or else waits for the action.
func (p HetznerProject) AwaitWrite(ctx context.Context, doing string, action *hcloud.Action, err error) error {
	if err != nil {
		return p.Classify(doing, err)
	}
	return p.AwaitActions(ctx, action)
}
