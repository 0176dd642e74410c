package hcloudsim

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"
)

func keyKind() kind[schema.SSHKey, schema.SSHKey] {
	return kind[schema.SSHKey, schema.SSHKey]{
		name:      "ssh_key",
		view:      viewAsStored[schema.SSHKey],
		validName: func(name string) bool { return name != "" },
		stored:    func(p *project) map[int64]*schema.SSHKey { return p.keys },
		metadata:  func(k *schema.SSHKey) (*string, *map[string]string) { return &k.Name, &k.Labels },
		matches:   func(r request, k *schema.SSHKey) bool { return r.has("fingerprint", k.Fingerprint) },
	}
}

func (c *Cloud) serveKeys(routes handlers) {
	keyKind().serve(routes, decoded(c.createKey), func(r request, key *schema.SSHKey) response {
		delete(r.project.keys, key.ID)
		return noContent()
	}, nil)
}

func (c *Cloud) createKey(r request, key schema.SSHKey) response {
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key.PublicKey))
	if err != nil {
		return invalid("public_key", "not a valid SSH key")
	}
	key.Fingerprint = ssh.FingerprintLegacyMD5(public)
	for _, other := range r.project.keys {
		if other.Fingerprint == key.Fingerprint {
			return notUnique("public_key")
		}
	}
	refusal := keyKind().check(r.project, key.Name, key.Labels, nil)
	if refusal.refused() {
		return refusal
	}
	key.ID = c.nextID()
	key.Created = time.Now().UTC()
	key.Labels = orEmpty(key.Labels)
	r.project.keys[key.ID] = &key
	return keyKind().created(r, &key)
}

// publicKeys returns the public keys of the named SSH keys, and skips names that do not exist.
func (p *project) publicKeys(wanted []idOrName) (keys []string) {
	for _, name := range wanted {
		key, found := find(byID(p.keys), func(k *schema.SSHKey) bool { return name.matches(k.ID, k.Name) })
		if found {
			keys = append(keys, key.PublicKey)
		}
	}
	return keys
}
