package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/testsuite/sopstest"
)

func TestAnEncryptedImmutableObjectOfAKustomizationIsReplaced(t *testing.T) {
	w := withKubernetes(t)
	server := w.serve()
	writeSecret := func(password string) {
		encrypted, key := sopstest.EncryptWithNewKey(t, "yaml",
			"{apiVersion: v1, kind: Secret, metadata: {name: db}, immutable: true, stringData: {password: "+password+"}}")
		w.write("live/secret.yaml", string(encrypted))
		w.env = append(w.env, "SOPS_AGE_KEY="+key)
	}
	const kustomization = "namespace: @NS@\nresources: [secret.yaml]\n"
	w.write("live/kustomization.yaml", w.expand(kustomization))
	w.deploySpec("\nmanifests: [live]")
	writeSecret("first-password")
	w.ok("apply", "--yes")

	writeSecret("second-password")
	refusal := w.fails("apply", "--yes").output()
	assert.Contains(t, refusal, "data is immutable")
	assert.Contains(t, refusal, `slipway/replace: "true"`)

	w.write("live/kustomization.yaml", w.expand(kustomization+`commonAnnotations: {slipway/replace: "true"}`))
	assert.Regexp(t, `! replace Secret \w+/db: data is immutable`, w.ok("plan").stdout.String())
	assert.Contains(t, w.ok("apply", "--yes").output(), "replaced Secret")
	w.ok("plan", "--exit-code")

	secret, err := w.ns.API.CoreV1().Secrets(w.ns.Name).Get(t.Context(), "db", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "second-password", string(secret.Data["password"]))
	assert.NotRegexp(t, "(first|second)-password", w.everythingStored(server.Address))
}
