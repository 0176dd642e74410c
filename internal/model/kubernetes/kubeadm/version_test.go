package kubeadm

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParseVersion(t *testing.T) {
	for written, want := range map[string]string{"v1.34.3": "1.34.3", "V1.34.3": "1.34.3", "1.9.0": "1.9.0"} {
		version, err := ParseVersion(written)
		assert.NoError(t, err, written)
		assert.Equal(t, want, version, written)
	}
	for _, written := range []string{"1.34", "latest", "1.34.x", "2.0.0", "1.034.1"} {
		_, err := ParseVersion(written)
		assert.ErrorContains(t, err, "not one release", written)
	}
}

func TestAnUpgradeGoesForwardByAtMostOneMinorVersion(t *testing.T) {
	for _, to := range []string{"1.9.0", "1.9.9", "1.10.0"} {
		assert.NoError(t, CheckUpgrade("1.9.3", to), to)
	}
	assert.ErrorContains(t, CheckUpgrade("1.9.3", "1.11.0"), "apply a 1.10 release first")
	assert.ErrorContains(t, CheckUpgrade("1.9.3", "1.8.7"), "no way back")
}
