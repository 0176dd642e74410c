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

func objectsIn(t *testing.T, data []byte) (objects []Object) {
	t.Helper()
	var problems document.Problems
	for _, doc := range ParseDocuments("m.yaml", data, &problems) {
		some, err := doc.Objects("shop")
		require.NoError(t, err)
		objects = append(objects, some...)
	}
	require.NoError(t, problems.Err())
	return objects
}

func TestAFileIsReadAlikeHoweverItWasSaved(t *testing.T) {
	const plain = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    é\n    ---\n---\napiVersion: v1\nkind: Namespace\nmetadata: {name: b}\n"
	const first, second = `{"apiVersion":"v1","data":{"text":"é\n---\n"},"kind":"ConfigMap","metadata":{"name":"a"}}`, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"b"}}`
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for name, data := range map[string]string{
		"plain": plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "marked": "\ufeff" + plain, "UTF-16": string(wide),
		"empty documents": "--- # start\n---\n" + plain + "...\n", "JSON": first + "\n" + second,
		"a list": `{"apiVersion": "v1", "kind": "List", "items": [` + first + "," + second + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			objects := objectsIn(t, []byte(data))
			require.Len(t, objects, 2)
			assert.Equal(t, []Ref{{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, {Kind: "Namespace", Name: "b"}}, []Ref{objects[0].Ref, objects[1].Ref})
			assert.JSONEq(t, first, string(objects[0].JSON))
		})
	}
}

func TestASecretsTextIsFoldedIntoItsData(t *testing.T) {
	secret := objectsIn(t, []byte("{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: b2xk}, stringData: {k: new}}"))[0]
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": "bmV3"}}`, string(secret.JSON))
	assert.Equal(t, []string{"new", "bmV3"}, secret.SecretValues())
}
