package servers

import (
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

// CheckSections checks each class, pool and server by itself, whether or not anything uses it.
func CheckSections(in *source.Input) {
	for _, class := range in.File.Classes {
		schema.ParseKey[schema.Identifier]("class", class.Key, class.At, in.Problems)
	}
	for _, pool := range in.File.Pools {
		schema.ParseKey[schema.ServerName]("pool", pool.Key, pool.At, in.Problems)
		checkClassExists(in, pool.V.Class)
	}
	for _, server := range in.File.Servers {
		schema.ParseKey[schema.ServerName]("server", server.Key, server.At, in.Problems)
	}

	checkSSH(in, in.File.SSH)
	for _, traits := range in.File.AllTraits() {
		checkSSH(in, traits.SSH)
		checkLabelKeys(traits.Labels, in.Problems)
	}
}

func checkSSH(in *source.Input, section schema.SSH) {
	// The paths of a section that no server uses are resolved too, so that an exported spec has them rebased.
	in.Resolver.SSHAccess(section, document.Position{})
	in.Resolver.Secret(section.SudoPassword.V)

	bastion := section.Bastion
	if !bastion.IsSet() || len(bastion.Node.Fields) == 0 {
		return
	}
	hasAddress := bastion.V.Address.IsSet()
	hasLogin := bastion.V.Login != schema.Login{}
	isServer := bastion.V.Server.IsSet()
	switch {
	case isServer && (hasAddress || hasLogin):
		in.Problems.Add(bastion.At(),
			"a bastion that is one of the cluster's servers is reached by that server's own settings; keep only server here")
	case !isServer && !hasAddress:
		in.Problems.Add(bastion.At(),
			"this bastion has no address; add one, name a server of the cluster, or write bastion: {} for none")
	}
}

func checkLabelKeys(labels document.Map[schema.LabelValue], problems *document.Problems) {
	for _, label := range labels {
		domain, _, hasDomain := strings.Cut(label.Key, "/")
		if hasDomain && (domain == "slipway" || domain == "hetzner.cloud") {
			problems.Add(label.At, "labels under %s/ are reserved; choose another prefix", domain)
			continue
		}
		if err := schema.ValidateLabelKey(label.Key); err != nil {
			problems.Add(label.At, "%v", err)
		}
	}
}
