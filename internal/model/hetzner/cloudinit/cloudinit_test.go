package cloudinit

import (
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUserDataSetsOnlyWhatDiffersFromHetznersDefaults(t *testing.T) {
	root, err := UserData(Settings{User: "root", Port: 22, HostPrivateKey: "private", HostPublicKey: "public"})
	require.NoError(t, err)
	const body = `{"ssh_keys":{"ed25519_private":"private","ed25519_public":"public"},"ssh_pwauth":false}`
	assert.Equal(t, "#cloud-config\n"+body+"\n", root)

	custom, err := UserData(Settings{User: "ops", Port: 2222, LoginKey: "login"})
	require.NoError(t, err)
	assert.Contains(t, custom, `"name":"ops"`)
	assert.Contains(t, custom, `"ssh_authorized_keys":["login"]`)
	assert.Contains(t, custom, `Port 2222\n`)
}

func TestExtraUserDataIsTheSecondPartOfAMIMEMessage(t *testing.T) {
	const script = "#!/bin/sh\necho grüß\n"
	data, err := UserData(Settings{User: "root", Port: 22, ExtraUserData: script})
	require.NoError(t, err)

	message, err := mail.ReadMessage(strings.NewReader(data))
	require.NoError(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	require.NoError(t, err)
	parts := multipart.NewReader(message.Body, params["boundary"])

	own, err := parts.NextPart()
	require.NoError(t, err)
	assert.Contains(t, own.Header.Get("Content-Type"), cloudConfigType)

	extra, err := parts.NextPart()
	require.NoError(t, err)
	assert.Contains(t, extra.Header.Get("Content-Type"), shellScriptType)
	decoded, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, extra))
	require.NoError(t, err)
	assert.Equal(t, script, string(decoded))
}

func TestValidate(t *testing.T) {
	assert.NoError(t, Validate("#cloud-config\npackages: [git]\n"))
	assert.NoError(t, Validate("#!/bin/sh\n: [\n"))

	for problem, data := range map[string]string{
		"would ignore":    "packages: [git]\n",
		"is not text":     "#!/bin/sh\n\xff",
		"Hetzner's limit": "#!/bin/sh\n" + strings.Repeat("ü", 12_000),
		"could not read":  "#cloud-config\npackages: [\n",
		"sets ssh_keys":   "#cloud-config\nssh_keys: {}\n",
	} {
		assert.ErrorContains(t, Validate(data), problem)
	}
}
