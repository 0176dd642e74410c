package spec

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPrivateKeyInTheCAFileOfAnEventSinkIsNotStored(t *testing.T) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))

	for _, c := range []struct{ name, file, want string }{
		{"with a key", key + certificate, certificate},
		{"any other file is kept as it is", "# ours\n" + certificate, "# ours\n" + certificate},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster := mustLoad(
				t,
				"events: {nats: {url: 'tls://nats.test', ca: ca.pem}}",
				map[string]string{"ca.pem": c.file},
			)
			assert.Equal(t, c.want, cluster.EventSinks[0].CA)
		})
	}
}
