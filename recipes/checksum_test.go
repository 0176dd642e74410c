package recipes

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The lists are laid out as each publisher's release scripts write them. RIGHT and OTHER stand for checksums.
func TestEveryPublishersChecksumIsFound(t *testing.T) {
	// runc runs sha256sum over all its files, and then gpg --clear-sign.
	// A line of the signature has 64 characters, as a checksum does.
	const runc = `-----BEGIN PGP SIGNED MESSAGE-----
Hash: SHA256

OTHER  libseccomp-2.5.6.tar.gz
OTHER  runc.386
RIGHT  runc.amd64
OTHER  runc.arm64
OTHER  runc.tar.xz
-----BEGIN PGP SIGNATURE-----

iQIzBAEBCAAdFiEEbm90IGEgcmVhbCBzaWduYXR1cmUsIG9ubHkgaXRzIHNoYXBl
=AbCd
-----END PGP SIGNATURE-----
`
	const flux = `OTHER  flux_2.8.3_darwin_amd64.tar.gz
RIGHT  flux_2.8.3_linux_amd64.tar.gz
OTHER  flux_2.8.3_linux_arm.tar.gz
`
	const containerd = "containerd-2.1.4-linux-amd64.tar.gz"
	const cni = "cni-plugins-linux-amd64-v1.8.0.tgz"
	right := strings.Repeat("0a", 32)
	other := strings.Repeat("1b", 32)

	for _, c := range []struct{ name, file, list, want string }{
		{"runc", "runc.amd64", runc, right},
		{"containerd", containerd, "RIGHT  " + containerd + "\n", right},
		{"CNI plugins", cni, "RIGHT  " + cni + "\n", right},
		{"Kubernetes", "kubeadm", "RIGHT", right},
		{"Flux", "flux_2.8.3_linux_amd64.tar.gz", flux, right},
		{"a mirror on Windows", "runc.amd64", strings.ToUpper(right) + " *runc.amd64\r\n", right},
		{"a mirror with folders", "runc.amd64", "RIGHT  ./out/runc.amd64\n", right},
		{"a file that runc does not list", "runc.s390x", runc, ""},
		{"a part of a name", "flux_2.8.3_linux_arm", flux, ""},
		{"an error page", "kubeadm", "<html>\nForbidden\n</html>\n", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			list := strings.NewReplacer("RIGHT", right, "OTHER", other).Replace(c.list)
			assert.Equal(t, c.want, checksumOf(t, c.file, list))
		})
	}
}

// checksumOf runs the function checksum_of from common.sh. It runs nothing else of a recipe, because a recipe
// changes the machine that it runs on.
func checksumOf(t *testing.T, file, list string) string {
	t.Helper()
	common, err := embedded.ReadFile("lib/common.sh")
	require.NoError(t, err)
	function := regexp.MustCompile(`(?ms)^checksum_of\(\) \{$.*?^\}$`).Find(common)
	require.NotNil(t, function)

	command := exec.CommandContext(t.Context(), "sh", "-euc", string(function)+"\nchecksum_of \"$1\"", "sh", file)
	command.Stdin = strings.NewReader(list)
	printed, err := command.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	return strings.TrimSpace(string(printed))
}
