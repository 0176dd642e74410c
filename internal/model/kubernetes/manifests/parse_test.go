package manifests

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/document"
)

func parseObjects(t *testing.T, content string) []Object {
	t.Helper()
	var problems document.Problems
	var objects []Object
	for _, doc := range ParseDocuments("m.yaml", []byte(content), &problems) {
		parsed, err := doc.Objects("shop")
		require.NoError(t, err)
		objects = append(objects, parsed...)
	}
	require.NoError(t, problems.Err())
	return objects
}

func toUTF16(content string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(content)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestAFileIsReadTheSameHoweverItWasSaved(t *testing.T) {
	const plain = `apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  text: |
    é
    ---
---
apiVersion: v1
kind: Namespace
metadata: {name: b}
`
	const configMap = `{"apiVersion":"v1","data":{"text":"é\n---\n"},"kind":"ConfigMap","metadata":{"name":"a"}}`
	const namespace = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"b"}}`

	for name, content := range map[string]string{
		"plain":             plain,
		"CRLF":              strings.ReplaceAll(plain, "\n", "\r\n"),
		"a byte-order mark": "\ufeff" + plain,
		"UTF-16":            toUTF16(plain),
		"empty documents":   "--- # start\n---\n" + plain + "...\n",
		"JSON":              configMap + "\n" + namespace,
		"a list":            `{"apiVersion": "v1", "kind": "List", "items": [` + configMap + "," + namespace + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			objects := parseObjects(t, content)
			require.Len(t, objects, 2)
			assert.Equal(t, Ref{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, objects[0].Ref)
			assert.Equal(t, Ref{Kind: "Namespace", Name: "b"}, objects[1].Ref)
			assert.JSONEq(t, configMap, string(objects[0].JSON))
		})
	}
}

func TestAnUnreadableFileIsReportedWithItsPosition(t *testing.T) {
	for content, want := range map[string]string{
		"a: 1\n---\n\nb: 1\nb: 2\n": "m.yaml:5:1",
		"a: caf\xe9":                "is not text",
		toUTF16("a: 1")[2:]:         "save it as UTF-8",
	} {
		var problems document.Problems
		ParseDocuments("m.yaml", []byte(content), &problems)
		assert.ErrorContains(t, problems.Err(), want)
	}
}

func TestADocumentThatCannotBeAppliedIsRefused(t *testing.T) {
	const secret = "apiVersion: v1, kind: Secret, "
	for fields, want := range map[string]string{
		"kind: Secret":                                         "lacks apiVersion or kind",
		"apiVersion: a/b/c, kind: Secret":                      "is not a valid apiVersion",
		"apiVersion: v1, kind: secret":                         "is not a valid kind",
		"apiVersion: kustomize.config.k8s.io/v1, kind: K":      "this is for kustomize",
		"apiVersion: v1, kind: List, items: [{}]":              "item 1: ",
		secret + "sops: {}":                                    "encrypted with sops",
		secret + "metadata: {generateName: a}":                 "has no metadata.name",
		secret + "metadata: {name: ..}":                        "cannot be one in Kubernetes",
		secret + "metadata: {name: a, labels: {v: 1}}":         "wrong type (number)",
		secret + "metadata: {name: a}, data: {k: not base64!}": "must be base64",
	} {
		var problems document.Problems
		documents := ParseDocuments("m.yaml", []byte("{"+fields+"}"), &problems)
		require.Len(t, documents, 1)
		_, err := documents[0].Objects("shop")
		assert.ErrorContains(t, err, want)
	}
}

func TestASecretsStringDataIsMergedIntoItsData(t *testing.T) {
	const manifest = "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: b2xk}, stringData: {k: new}}"
	const want = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": "bmV3"}}`
	secret := parseObjects(t, manifest)[0]
	assert.JSONEq(t, want, string(secret.JSON))
	assert.Equal(t, []string{"new", "bmV3"}, secret.SecretValues())
}

func TestAManifestMayRepeatAKeyOnlyWithTheSameValue(t *testing.T) {
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {app: shop, app: shop}\n"
	assert.Contains(t, string(parseObjects(t, manifest)[0].JSON), `"labels":{"app":"shop"}`)

	const merging = "base: &base {a: x, b: x}\ndata: {<<: *base, b: z}\n"
	assert.Contains(t, string(parseObjects(t, manifest+merging)[0].JSON), `"data":{"a":"x","b":"z"}`)

	for added, want := range map[string]string{
		merging + "metadata: {name: b}":        `m.yaml:8:1: invalid YAML: key "metadata" already set`,
		"items:\n- size: 1\n  size: 2\n":       `m.yaml:8:1: invalid YAML: key "size" already set in map, with another`,
		"kind: ConfigMap\nmetadata: {name: b}": "put --- between objects",
	} {
		var problems document.Problems
		ParseDocuments("m.yaml", []byte(manifest+added), &problems)
		assert.ErrorContains(t, problems.Err(), want)
	}
}

func TestTheLastOfTwoEqualKeysCountsInValues(t *testing.T) {
	var problems document.Problems
	documents := ParseValues("v.yaml", []byte("image: {tag: a}\nimage: {name: b}\n"), &problems)
	require.NoError(t, problems.Err())
	require.Len(t, documents, 1)
	assert.JSONEq(t, `{"image": {"name": "b"}}`, string(documents[0].JSON))
}
