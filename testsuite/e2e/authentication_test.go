package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	natsjwt "github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// newKeyIssuer writes a new public key to a file. It returns a function that signs API keys for Temporal's own
// authorizer.
func (w *workstation) newKeyIssuer(file string) func(permission string) string {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	key := jose.JSONWebKey{Key: private, KeyID: "issuer"}
	public, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	require.NoError(w.t, err)
	w.write(file, string(public))
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	require.NoError(w.t, err)
	return func(permission string) string {
		signed, err := signer.Sign(fmt.Appendf(nil, `{"sub": "tester", "permissions": [%q]}`, permission))
		require.NoError(w.t, err)
		token, err := signed.CompactSerialize()
		require.NoError(w.t, err)
		return token
	}
}

func TestAnAPIKeyForOneNamespaceIsEnough(t *testing.T) {
	peer.Slow(t)
	base := withHost(t)
	issue := base.newKeyIssuer("jwks.json")
	issueElsewhere := base.newKeyIssuer("unknown.json")
	keyless, _ := base.startPostgreSQL("-jwks", base.path("jwks.json"))
	with := func(key string) *workstation { return keyless.with("TEMPORAL_API_KEY=" + key) }
	w := with(issue("slipway:write"))
	w.fails("server", "setup").prints("Temporal refuses", "administrator")
	with(issue("temporal-system:admin")).shell(documented(t, "reference/operating", "Setting up")).exits(0)

	w.startRemoteWorker().prints("Ready")
	w.tasks("app")
	w.spec(`
servers: {a: {@HOST@, tasks: [app]}}
sync: {every: 1h}`)
	for _, refused := range []*workstation{
		keyless, with(issueElsewhere("slipway:write")), with(issue("other:write")), with(issue("slipway:read")),
	} {
		refused.fails("apply", "--yes").prints("Temporal refuses", "TEMPORAL_API_KEY", "namespace slipway")
	}
	with(issue("other:write")).startRemoteWorker().exits(1).prints("Temporal refuses")
	assert.Empty(t, w.started())

	// A key that $(cat file) has read from a Windows file ends with a carriage return.
	with(issue("slipway:write")+"\r").ok("apply", "--yes").prints("1 completed")
	for _, command := range []string{"status", "sync", "history", "doctor", "destroy --yes"} {
		w.ok(strings.Fields(command)...)
	}
}

// natsAccount writes a server's settings, and returns the credentials file of the one user that they let in.
func (w *workstation) natsAccount(file, address string) []byte {
	newKey := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(kind)
		require.NoError(w.t, err)
		public, err := pair.PublicKey()
		require.NoError(w.t, err)
		return pair, public
	}
	sign := func(claims natsjwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		require.NoError(w.t, err)
		return token
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	user, userID := newKey(nkeys.PrefixByteUser)
	operatorJWT := sign(natsjwt.NewOperatorClaims(operatorID), operator)
	accountJWT := sign(natsjwt.NewAccountClaims(accountID), operator)
	w.write(file, fmt.Sprintf(`listen: %q
operator: %q
resolver: MEMORY
resolver_preload: {%s: %q}
`, address, operatorJWT, accountID, accountJWT))

	seed, err := user.Seed()
	require.NoError(w.t, err)
	credentials, err := natsjwt.FormatUserConfig(sign(natsjwt.NewUserClaims(userID), account), seed)
	require.NoError(w.t, err)
	return credentials
}

func TestEventsLogInWithACredentialsFile(t *testing.T) {
	w := withHost(t)
	w.serve()
	address := hostPort(sshd.Address())
	credentials := w.natsAccount("nats.conf", address)
	w.startNATS("--config", "nats.conf")
	_, err := nats.Connect(address)
	require.ErrorIs(t, err, nats.ErrAuthorization)
	bus, err := nats.Connect(address, nats.UserCredentialBytes(credentials))
	require.NoError(t, err)
	defer bus.Close()
	published := newEventCollector()
	_, err = bus.Subscribe("slipway.>", func(m *nats.Msg) { published.add(m.Data) })
	require.NoError(t, err)
	require.NoError(t, bus.Flush())

	w.write("user.creds", strings.ReplaceAll(string(credentials), "\n", "\r\n"))
	w.tasks("app")
	w.spec(fmt.Sprintf(`
servers: {a: {@HOST@, tasks: [app]}}
events: {nats: {url: "nats://%s", secret: {file: user.creds}}}`, address))
	w.ok("apply", "--yes")
	published.await(t, "run.started", "task.started app", "task.completed app", "run.succeeded")
}
