package hcloudsim

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"
)

func listKeys(r request) reply {
	var found []schema.SSHKey
	for _, key := range byID(r.project.keys) {
		if r.has("name", key.Name) && r.has("fingerprint", key.Fingerprint) && r.selects(key.Labels) {
			found = append(found, *key)
		}
	}
	return page(r, "ssh_keys", found)
}

func (c *Cloud) createKey(r request) reply {
	var key schema.SSHKey
	if err := json.Unmarshal(r.body, &key); err != nil {
		return refuse("json_error", err.Error())
	}
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key.PublicKey))
	switch {
	case err != nil:
		return invalid("public_key", "not a valid SSH key")
	case key.Name == "":
		return invalid("name", "is required")
	case !validLabels(key.Labels):
		return invalid("labels", "invalid label")
	}
	key.Fingerprint = ssh.FingerprintLegacyMD5(public)
	for _, other := range r.project.keys {
		if other.Fingerprint == key.Fingerprint {
			return notUnique("public_key")
		} else if other.Name == key.Name {
			return notUnique("name")
		}
	}
	key.ID, key.Created, key.Labels = c.nextID(), time.Now().UTC(), orEmpty(key.Labels)
	r.project.keys[key.ID] = &key
	return respond(http.StatusCreated, schema.SSHKeyCreateResponse{SSHKey: key})
}

func getKey(r request) reply {
	if key := r.project.keys[r.id()]; key != nil {
		return respond(http.StatusOK, schema.SSHKeyGetResponse{SSHKey: *key})
	}
	return refuse("not_found", "SSH key not found")
}

func deleteKey(r request) reply {
	if r.project.keys[r.id()] == nil {
		return refuse("not_found", "SSH key not found")
	}
	delete(r.project.keys, r.id())
	return reply{status: http.StatusNoContent}
}

// publicKeys returns those of the named keys that exist.
func (p *project) publicKeys(wanted []idOrName) (keys []string) {
	for _, name := range wanted {
		if key, found := find(byID(p.keys), func(k *schema.SSHKey) bool { return name.names(k.ID, k.Name) }); found {
			keys = append(keys, key.PublicKey)
		}
	}
	return keys
}
