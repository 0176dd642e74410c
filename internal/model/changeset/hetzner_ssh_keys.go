package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// planSSHKeys gives each new server its login key, and uploads the keys that the project lacks.
func planSSHKeys(loginKeys map[string]hostkey.Key, project hetznerProject, servers roster, out *draft) {
	isUploaded := map[string]bool{}
	for _, s := range servers.wantedAtHetzner() {
		create := s.work.Create
		if create == nil {
			continue
		}
		publicKey := loginKeys[s.want.SSH.Key]
		create.PublicKey = string(publicKey)

		// A project can hold each key only once. If it has this one already, the cluster borrows it, whoever owns it.
		fingerprint := publicKey.LegacyFingerprint()
		i := slices.IndexFunc(project.SSHKeys, func(key inventory.SSHKey) bool { return key.Fingerprint == fingerprint })
		if i >= 0 {
			create.SSHKey = referenceTo(inventory.KindSSHKey, project.SSHKeys[i].Resource)
			out.retain(create.SSHKey)
			continue
		}

		name := project.fullName("key-" + string(digest.Of([]byte(publicKey))[:8]))
		create.SSHKey = cluster.Resource{Kind: inventory.KindSSHKey, Name: name}
		if !isUploaded[name] {
			isUploaded[name] = true
			step := Step{Resource: create.SSHKey, PublicKey: create.PublicKey}
			out.createResource(step, []string{publicKey.Fingerprint()}, 0)
		}
	}

	// The cluster's keys stay until it is destroyed.
	for _, key := range project.SSHKeys {
		if project.owns(key.Resource) {
			out.retain(referenceTo(inventory.KindSSHKey, key.Resource))
		}
	}
}
