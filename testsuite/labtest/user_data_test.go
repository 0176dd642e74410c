package labtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/hetzner/cloudinit"
)

const userDataSpec = `
name: shop
ssh: {key: ~/.ssh/id_ed25519, user: admin}
hetzner: {location: fsn1, firewall: none}
servers:
  parts: {type: cx23, image: debian-12, user_data: parts.txt, ssh: {port: 2222}}
  include: {type: cx23, image: debian-12, user_data: "#include\n%s"}
`

const colleague = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHVzZXJkYXRhdXNlcmRhdGF1c2VyZGF0YXVzZXJk colleague"

// ownAdmin has a group of the login user's name, as Ubuntu does, and a shell that is installed after sshd has started.
const ownAdmin = `#cloud-config
bootcmd: [groupadd -f admin]
users:
  - name: admin
    groups: users
    shell: /bin/late
    sudo: ALL=(ALL) ALL
    ssh_authorized_keys: [` + colleague + `]
runcmd:
  - until journalctl -u ssh | grep -q 'shell /bin/late does not exist'; do sleep 1; done
  - cp /bin/bash /bin/late
`

const allParts = `Content-Type: multipart/mixed; boundary="B"
MIME-Version: 1.0

--B
Content-Type: text/cloud-config

` + ownAdmin + `
--B

## template: jinja
#!/bin/sh
echo {{ v1.local_hostname }} >/etc/from-template
--B

#cloud-boothook
#!/bin/sh
echo boothook >/etc/from-boothook
--B

#cloud-config-archive
- "#!/bin/sh\necho archive >/etc/from-archive"
--B
Content-Type: text/x-shellscript

#!/bin/sh
echo grüß >/etc/from-script
`

func TestCloudInitLosesNothingOfTheUserData(t *testing.T) {
	o := newOperator(t, "{}")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", ":0")
	require.NoError(t, err)
	serve := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, ownAdmin) }
	web := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(serve)}}
	web.Start()
	defer web.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	require.NoError(t, err)

	o.write("common.yaml", "{}")
	o.write("lab.yaml", "{}")
	o.write("cluster.yaml", fmt.Sprintf(userDataSpec, "http://172.31.1.1:"+port))
	// With these comments it fits into Hetzner's limit only when it is compressed.
	o.write("parts.txt", allParts+strings.Repeat("# A comment.\n", 4000))
	o.ok("apply", "--yes")

	for _, server := range []string{"parts", "include"} {
		keys := o.on(server, "cat ~admin/.ssh/authorized_keys")
		assert.Contains(t, keys, colleague)
		assert.Equal(t, 2, strings.Count(keys, "ssh-ed25519"))
		assert.Equal(t, "admin users\n/bin/late", o.on(server, "id -nG admin; getent passwd admin | cut -d: -f7"))
	}
	assert.Empty(t, o.on("include", "sed -n /WARNING/p /var/log/cloud-init.log"))
	assert.Equal(t, "archive\nboothook\ngrüß\nshop-parts", o.on("parts", "cat /etc/from-*"))

	checkSamples(o, "parts")
}

// checkSamples has cloud-init on a server read each sample alone, and together with Slipway's own user data.
func checkSamples(o *operator, server string) {
	t := o.t
	upload := func(path, content string) string {
		return fmt.Sprintf("echo %s | base64 -d >%s\n", base64.StdEncoding.EncodeToString([]byte(content)), path)
	}
	reader, err := os.ReadFile("testdata/read_user_data.py")
	require.NoError(t, err)
	script := "mkdir /samples && cd /samples\n" + upload("/read.py", string(reader))

	paths, err := filepath.Glob("../../internal/model/hetzner/cloudinit/testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	sent := map[string]string{}
	for _, path := range paths {
		alone, err := os.ReadFile(path)
		require.NoError(t, err)
		name := filepath.Base(path)
		sent[name], err = cloudinit.UserData(cloudinit.Settings{
			User: "ops", Port: 2222, LoginKey: "login", HostPrivateKey: "private", ExtraUserData: string(alone),
		})
		require.NoError(t, err)
		script += upload(name, string(alone)) + upload("sent-"+name, sent[name])
	}
	o.on(server, script+"python3 /read.py >/read.json")
	var read map[string]map[string][]string
	require.NoError(t, json.Unmarshal([]byte(o.on(server, "cat /read.json")), &read))

	for name, data := range sent {
		together := read["sent-"+name]
		for path, values := range read[name] {
			assert.Subset(t, together[path], values, "%s: %s", name, path)
		}
		assert.Equal(t, []string{"private"}, together["config.ssh_keys.ed25519_private"], name)
		assert.Contains(t, together["config.write_files.content"], "Port 2222\n", name)
		// cloud-init gives Hetzner's key to the default user, whatever its entry says.
		isDefaultUser := slices.Contains(together["users.ops.default"], "True")
		if isDefaultUser || slices.Contains(together["config.runcmd"], cloudinit.LoginCommand) {
			continue
		}

		// The simulated servers take their keys from Merge.
		merged, err := cloudinit.Merge(data)
		require.NoError(t, err)
		assert.Contains(t, merged.AuthorizedKeys()["ops"], "login", name)
		for user, keys := range merged.AuthorizedKeys() {
			assert.Equal(t, together["users."+user+".ssh_authorized_keys"], keys, "%s: %s", name, user)
		}
	}
}
