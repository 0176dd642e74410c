package sopsfile

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/sopstest"
)

func TestTheEncryptedValuesAreThoseThatTheFileHides(t *testing.T) {
	for format, plain := range map[string]string{
		"yaml":   "a: {b: [hunter22]}\nc_unencrypted: shown\n---\nd: 1234\n",
		"json":   `{"a": {"b": ["hunter22"]}, "c_unencrypted": "shown", "d": 1234}`,
		"dotenv": "a=\"hunter22\"\nc_unencrypted=shown\nd=1234\n",
		"ini":    "[db]\na = hunter22\nc_unencrypted = shown\nd = 1234\n",
	} {
		encrypted, _ := sopstest.EncryptWithNewKey(t, format, plain)
		assert.Equal(t, []string{"1234", "hunter22"}, EncryptedValues("f", encrypted, []byte(plain)), format)

		encrypted, _ = sopstest.EncryptWithNewKey(t, "binary", plain)
		assert.Subset(t, EncryptedValues("f", encrypted, []byte(plain)), []string{plain, "1234", "hunter22"}, format)
	}
}
