package servers

import (
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/fileio"
	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
	"github.com/slipway/slipway/internal/spec/schema"
)

// userDataUse is a user_data of the spec, and the login user of a server that has it.
type userDataUse struct {
	node      *document.Node
	loginUser string
}

// addUserData stores a cloud-init document in the cluster, and returns its digest.
func (b *hetznerBuilder) addUserData(written document.Value[string], loginUser string) digest.Digest {
	if written.V == "" {
		return ""
	}
	use := userDataUse{node: written.Node, loginUser: loginUser}
	if known, ok := b.userData[use]; ok {
		return known
	}
	b.userData[use] = ""

	content, err := b.readUserData(written, loginUser)
	if err != nil {
		b.Problems.Add(written.At(), "%v", err)
		return ""
	}

	resources := &b.cluster.Hetzner
	if resources.UserData == nil {
		resources.UserData = map[digest.Digest]string{}
	}
	key := digest.Of([]byte(content))
	resources.UserData[key] = content
	b.userData[use] = key
	return key
}

// readUserData takes the value for a path, unless it has several lines, starts with #, or is user data as base64.
func (b *hetznerBuilder) readUserData(written document.Value[string], loginUser string) (string, error) {
	if strings.HasPrefix(written.V, "#") || strings.Contains(written.V, "\n") || cloudinit.IsEncoded(written.V) {
		return checkUserData([]byte(written.V), loginUser)
	}

	asPath := document.Value[schema.LocalPath]{V: schema.LocalPath(written.V), Node: written.Node, Valid: true}
	data, err := fileio.Read(b.Resolver.File(asPath).Path, cloudinit.MaxUnpackedBytes)
	if err != nil {
		return "", fmt.Errorf("cannot read the user data: %w", err)
	}
	content, err := checkUserData(data, loginUser)
	if err != nil {
		return "", fmt.Errorf("%s: %w", written.V, err)
	}
	return content, nil
}

func checkUserData(data []byte, loginUser string) (string, error) {
	content, err := cloudinit.Unpack(data)
	if err != nil {
		return "", fmt.Errorf("cannot read the user data: %w", err)
	}
	return content, cloudinit.Validate(content, loginUser)
}
