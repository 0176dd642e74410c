package inputs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func withPassword(password string) Inputs {
	return Inputs{
		Params: Params{
			List:    []desired.Param{{Name: "port", Value: "80"}, {Name: "password", Secret: "env:P", Value: password}},
			Secrets: []Secret{{Value: password, Blob: "credentials"}},
		},
		UploadChecksums: []string{"abc"},
		NodeConfig:      []byte("{}"),
		Servers:         []Addresses{{Public: "192.0.2.1", Private: "10.0.0.2"}},
	}
}

// These values are in ledgers and on hosts. If one changes, an upgrade of Slipway runs tasks again.
func TestStoredHashesStayTheSame(t *testing.T) {
	given := withPassword("one")
	assert.EqualValues(t, "1498121f600bf5c7cf9495b3e4f254df3a76fd49", given.Hash("key"))
	assert.Equal(t, []ledger.SecretRef{{ID: "0eab42d5879fee5b", Blob: "credentials"}}, given.Params.SecretRefs("key"))

	fingerprint := given.Fingerprint("salt")
	assert.Equal(t, "salt,*=7507dddb56088f25,password=d3be217120f57ed1", fingerprint.String())
	assert.EqualValues(t, "recovered:salt,*=c953a73055ca9dd9,password=6b40a255e4ba6e62", fingerprint.Recovered("key"))
}

func TestARecoveredFingerprintNoticesChangedInputs(t *testing.T) {
	recovered := withPassword("one").Fingerprint("salt").Recovered("key")
	require.True(t, IsRecovered(recovered))

	otherUpload := withPassword("one")
	otherUpload.UploadChecksums = []string{"def"}
	withoutPassword := withPassword("two")
	withoutPassword.Params.List = withoutPassword.Params.List[:1]

	assert.True(t, withPassword("one").MatchesRecovered(recovered, "key"))
	assert.True(t, withoutPassword.MatchesRecovered(recovered, "key"), "a value that is lost is no change")
	assert.False(t, withPassword("two").MatchesRecovered(recovered, "key"))
	assert.False(t, otherUpload.MatchesRecovered(recovered, "key"))
}

func TestARecordIsReadBackUnlessItIsDamaged(t *testing.T) {
	written := Record{Fingerprint: withPassword("one").Fingerprint("salt"), Facts: ".Task=1 .Profile=2"}
	read, isValid := ParseRecord(strings.Fields(written.String()))
	require.True(t, isValid)
	assert.Equal(t, written, read)

	for _, damaged := range []string{"", "v1", "v1 salt", "v1 salt,*=12", "v2" + written.String()[2:]} {
		_, isValid := ParseRecord(strings.Fields(damaged))
		assert.False(t, isValid, damaged)
	}
}

func TestOverrideReplacesAParameterInAnyCase(t *testing.T) {
	params := withPassword("one").Params
	params.Override("PASSWORD", "two")
	assert.Equal(t, []desired.Param{{Name: "port", Value: "80"}, {Name: "PASSWORD", Value: "two"}}, params.List)
}
