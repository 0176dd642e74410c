package bundle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/sshd"
)

// Each authorized key forces a command that prints its name, so the two must also log in with the same key.
// SLIPWAY_SSH_SEEDS sets the number of configurations.
func TestSlipwayLogsInExactlyIfSSHDoes(t *testing.T) {
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("SLIPWAY_SSH_SEEDS"), "20"))
	require.NoError(t, err)
	n := newNetwork(t)

	outcomes := map[string]int{}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			g := generate(t, n, uint64(seed))
			// Slipway goes first, because ssh adds to known_hosts.
			got, err := logInAs(t, "a: {address: host0, ssh: {config: config}}", Operator{AgentSocket: n.agents[0].socket})
			command := exec.CommandContext(t.Context(), peer.Find(t, "ssh"), "-F", "config-for-ssh", "host0", "true")
			var said strings.Builder
			command.Stderr = &said
			want, _ := command.Output()

			assert.Equal(t, string(want), got, "Slipway: %v\nssh: %s\n%s", err, &said, &g.description)
			outcomes[fmt.Sprintf("%d jumps, logs in: %t", g.jumps, len(want) > 0)]++
		})
	}
	t.Log(outcomes)
}

// logInAs logs in to the one server of a spec in the working folder, and returns what the command true prints.
func logInAs(t *testing.T, server string, operator Operator) (string, error) {
	require.NoError(t, os.WriteFile("c.yaml", []byte("name: shop\nservers: {"+server+"}"), 0o600))
	loaded, err := spec.Load(spec.Options{}, "c.yaml")
	require.NoError(t, err)
	gathered, err := Gather(t.Context(), loaded, operator)
	if err != nil {
		return "", err
	}
	keyring, state := firstServer(t, gathered, operator)
	session, err := sshconn.NewPool(keyring).Session(t.Context(), state.Target())
	if err != nil {
		return "", err
	}
	defer session.Release(true)
	output, err := session.Output("true")
	return string(output), err
}

// network is what all generated configurations share.
type network struct {
	*site
	dir     string
	servers []*sshd.Server
	keys    []userKey
	// agents has the one in SSH_AUTH_SOCK first.
	agents []testAgent
}

type userKey struct {
	name, public, certificate string
	// plain and encrypted have the private key in each format that its type has.
	plain, encrypted []string
}

type testAgent struct {
	agent.Agent
	socket string
}

func newNetwork(t *testing.T) *network {
	n := &network{site: newSite(t)}
	n.dir = os.Getenv("HOME")
	kinds := []string{"rsa -b 2048", "rsa -b 1024", "ecdsa", "ecdsa -b 384", "ed25519", "ed25519", "ed25519"}
	for i, kind := range kinds {
		n.addKey(fmt.Sprint("key", i), kind)
	}
	for _, limit := range []string{
		"MaxAuthTries 2", "MaxAuthTries 3", "MaxAuthTries 4", "MaxAuthTries 6", "MaxAuthTries 6", "MaxAuthTries 20",
		"AuthenticationMethods publickey,publickey",
	} {
		n.addServer(limit)
	}
	n.agents = []testAgent{startAgent(t), startAgent(t)}
	t.Setenv("SSH_AUTH_SOCK", n.agents[0].socket)
	t.Setenv("OTHER_AGENT", n.agents[1].socket)
	t.Setenv("SHELL", "/bin/sh")

	n.configure("KexAlgorithms curve25519-sha256\nIdentityAgent none")
	n.write("known", "$NAME $KEY")
	return n
}

func (n *network) addKey(name, kind string) {
	n.keygen(append([]string{"-N", "", "-f", name, "-t"}, strings.Fields(kind)...)...)
	n.keygen("-s", "ca", "-I", name, "-n", n.host.User, name+".pub")
	key := userKey{name: name, public: n.read(name + ".pub"), certificate: n.read(name + "-cert.pub")}

	formats := []string{"RFC4716", "PEM", "PKCS8"}
	if kind == "ed25519" {
		formats = formats[:1]
	}
	for _, format := range formats {
		convert := func(passphrase string) string {
			n.write("copy", n.read(name))
			n.keygen("-p", "-a", "1", "-m", format, "-N", passphrase, "-f", "copy")
			return n.read("copy")
		}
		key.plain = append(key.plain, convert(""))
		key.encrypted = append(key.encrypted, convert("sesame"))
	}
	n.keys = append(n.keys, key)
}

func (n *network) addServer(option string) {
	name := fmt.Sprint("server", len(n.servers))
	config := []string{option, "KexAlgorithms curve25519-sha256", "HostCertificate " + n.dir + "/" + name + "-cert.pub"}
	// Since OpenSSH 9.8, sshd turns away a client that has often failed to log in. An older one has no such option.
	const noPenalties = "PerSourcePenalties no"
	check := exec.CommandContext(n.t.Context(), peer.Find(n.t, "sshd"), "-G", "-f", os.DevNull, "-o", noPenalties)
	if check.Run() == nil {
		config = append(config, noPenalties)
	}

	server := sshd.Start(n.t, "", config...)
	n.write(name+".pub", server.HostKey)
	n.keygen("-s", "ca", "-h", "-I", name, "-n", server.IP+",alias0,alias1", name+".pub")
	server.Restart()
	n.servers = append(n.servers, server)
}

func startAgent(t *testing.T) testAgent {
	// The path of a socket must be short.
	dir, err := os.MkdirTemp("", "agent")
	require.NoError(t, err)
	socket := filepath.Join(dir, "socket")
	process := exec.CommandContext(t.Context(), peer.Find(t, "ssh-agent"), "-D", "-a", socket)
	require.NoError(t, process.Start())

	var conn net.Conn
	peer.Await(t, "the agent to listen", func() bool {
		conn, err = new(net.Dialer).DialContext(t.Context(), "unix", socket)
		return err == nil
	})
	t.Cleanup(func() {
		_ = conn.Close()
		_ = process.Wait()
		_ = os.RemoveAll(dir)
	})
	return testAgent{Agent: agent.NewClient(conn), socket: socket}
}

// generator writes one operator's files into a new home folder, which is also the working folder.
type generator struct {
	*rand.Rand
	t       *testing.T
	network *network
	home    string
	jumps   int
	// defaultKeys has what only ssh is told, which looks for its default keys in the real home folder.
	config, defaultKeys, knownHosts []string
	description                     strings.Builder
}

func generate(t *testing.T, n *network, seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, network: n, home: t.TempDir()}
	t.Chdir(g.home)
	t.Setenv("HOME", g.home)
	t.Setenv("KEYS", g.home)
	g.fillAgents()
	for _, name := range []string{"id_rsa", "id_ecdsa", "id_ed25519"} {
		g.writeIdentity(".ssh/"+name, pick(g, n.keys...))
	}

	g.jumps = pick(g, 0, 0, 0, 0, 1, 1, 2, 3)
	isOneList := g.oneIn(2)
	order := g.Perm(len(n.servers))
	for hop := range g.jumps + 1 {
		server := n.servers[order[hop]]
		name := fmt.Sprint("host", hop)
		options := slices.Concat(g.keyOptions(name, server), g.hostKeyOptions(hop, server), g.route(hop, isOneList))
		g.addBlock(name, append(options, "HostName "+server.IP, fmt.Sprint("Port ", server.Port), "User "+server.User))
		g.authorize(server, hop > 0)
	}

	g.config = append(g.config, "Host *", "BatchMode yes", "UpdateHostKeys no", "GlobalKnownHostsFile none",
		"UserKnownHostsFile "+g.home+"/known")
	g.writeLines("known", g.knownHosts)
	g.writeLines("config", g.config)
	g.write("config-for-ssh", strings.Join(slices.Concat(g.config, g.defaultKeys), "\n"))
	return g
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) write(path, content string) {
	require.NoError(g.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(g.t, os.WriteFile(path, []byte(content+"\n"), 0o600))
}

func (g *generator) writeLines(path string, lines []string) {
	g.write(path, strings.Join(lines, "\n"))
	g.describe("%s:\n  %s", path, strings.Join(lines, "\n  "))
}

func (g *generator) describe(format string, args ...any) {
	fmt.Fprintf(&g.description, format+"\n", args...)
}

func (g *generator) fillAgents() {
	for number, running := range g.network.agents {
		require.NoError(g.t, running.RemoveAll())
		for _, i := range g.Perm(len(g.network.keys))[:pick(g, 0, 0, 1, 2, 3, 7)] {
			key := g.network.keys[i]
			private, err := ssh.ParseRawPrivateKey([]byte(key.plain[0]))
			require.NoError(g.t, err)
			require.NoError(g.t, running.Add(agent.AddedKey{PrivateKey: private}))
			g.describe("agent %d: %s", number, key.name)

			if g.oneIn(5) {
				certificate, err := hostkey.Key(key.certificate).Parse()
				require.NoError(g.t, err)
				certified := agent.AddedKey{PrivateKey: private, Certificate: certificate.(*ssh.Certificate)}
				require.NoError(g.t, running.Add(certified))
				g.describe("agent %d: the certificate of %s", number, key.name)
			}
		}
	}
}

func (g *generator) writeIdentity(path string, key userKey) {
	form := pick(g, "plain", "plain", "plain", "plain", "plain", "encrypted", "public", "readable", "missing", "damaged")
	format := g.IntN(len(key.plain))
	contents := map[string]string{
		"plain":     key.plain[format],
		"readable":  key.plain[format],
		"encrypted": key.encrypted[format],
		"public":    key.public,
		"damaged":   key.plain[format][:80],
	}
	if form != "missing" {
		g.write(path, contents[form])
	}
	if form == "readable" {
		require.NoError(g.t, os.Chmod(path, 0o644))
	}
	g.describe("%s: %s, %s, format %d", path, key.name, form, format)

	if g.oneIn(2) {
		beside := pick(g, key, key, key, key, key, key, key, pick(g, g.network.keys...))
		g.write(path+".pub", beside.public)
		g.describe("%s.pub: %s", path, beside.name)
	}
	if g.oneIn(5) {
		g.write(path+"-cert.pub", key.certificate)
		g.describe("%s-cert.pub: %s", path, key.name)
	}
}

func (g *generator) keyOptions(name string, server *sshd.Server) []string {
	tokens := [][2]string{
		{"plain", "plain"}, {"with space", "with space"}, {"%%", "%"}, {"%n", name}, {"%h", server.IP},
		{"%r-%u", server.User + "-" + server.User}, {"%p", strconv.Itoa(server.Port)}, {"%i", strconv.Itoa(os.Getuid())},
	}
	var options []string
	for i := range pick(g, 0, 1, 2, 3, 4) {
		token := pick(g, tokens...)
		prefix := fmt.Sprintf("%s-%d-", name, i)
		g.writeIdentity(prefix+token[1], pick(g, g.network.keys...))
		options = append(options, fmt.Sprintf(`IdentityFile "%s/%s%s"`, pick(g, g.home, "${KEYS}"), prefix, token[0]))
	}
	if len(options) == 0 {
		g.defaultKeys = append(g.defaultKeys, "Host "+name)
		for _, file := range []string{"id_rsa", "id_ecdsa", "id_ed25519"} {
			g.defaultKeys = append(g.defaultKeys, "IdentityFile "+g.home+"/.ssh/"+file)
		}
	}

	if g.oneIn(5) {
		options = append(options, "CertificateFile "+g.network.dir+"/"+pick(g, g.network.keys...).name+"-cert.pub")
	}
	if g.oneIn(3) {
		options = append(options, "IdentitiesOnly yes")
	}
	if g.oneIn(3) {
		socket := pick(g, g.network.agents[1].socket, "$OTHER_AGENT", "${OTHER_AGENT}", "SSH_AUTH_SOCK", "none", "/missing")
		options = append(options, "IdentityAgent "+socket)
	}
	if g.oneIn(8) {
		without := "PubkeyAcceptedAlgorithms -" + pick(g, "ssh-ed25519", "rsa-sha2-512*", "*cert*")
		options = append(options, pick(g, without, without, without, "RequiredRSASize 2048", "PubkeyAuthentication no"))
	}
	return options
}

func (g *generator) hostKeyOptions(hop int, server *sshd.Server) []string {
	options := []string{"StrictHostKeyChecking " + pick(g, "yes", "ask", "accept-new", "accept-new")}
	name := fmt.Sprintf("[%s]:%d", server.IP, server.Port)
	if g.oneIn(4) {
		name = fmt.Sprint("alias", hop)
		options = append(options, "HostKeyAlias "+name)
	}

	known := name + " " + server.HostKey
	signed := "@cert-authority " + name + " " + g.network.keyFile("ca.pub")
	lines := []string{
		known, signed, knownhosts.HashHostname(name) + " " + server.HostKey,
		"other," + name[:len(name)-1] + "? " + server.HostKey + " a comment",
		name + " " + g.network.keyFile("other.pub") + "\n" + known,
	}
	if g.oneIn(6 + 12*hop) {
		lines = []string{
			"", server.IP + " " + server.HostKey, name + " " + g.network.keyFile("other.pub"),
			name + " " + g.network.keyFile("ecdsa.pub"), "*,!" + name + " " + server.HostKey,
			known + "\n@revoked * " + server.HostKey, signed + "\n@revoked " + name + " " + g.network.keyFile("ca.pub"),
		}
	}
	g.knownHosts = append(g.knownHosts, pick(g, lines...))

	if g.oneIn(10 + 10*hop) {
		path := fmt.Sprint(g.home, "/revoked", hop)
		g.writeLines(path, []string{pick(g, server.HostKey, g.network.keyFile("other.pub"), g.network.keyFile("ca.pub"))})
		options = append(options, "RevokedHostKeys "+path)
	}
	return options
}

func (n *network) keyFile(name string) string { return n.read(filepath.Join(n.dir, name)) }

// route names the jumps either all at the destination, or each at the host behind it.
func (g *generator) route(hop int, isOneList bool) []string {
	jump := func(hop int) string {
		return fmt.Sprint(pick(g, "", g.network.host.User+"@", "ssh://"), "host", hop)
	}
	switch {
	case hop == g.jumps && g.oneIn(6):
		return []string{"ProxyCommand ssh -F " + g.network.dir + "/config -W %h:%p relay"}
	case hop == g.jumps || (isOneList && hop > 0):
		return nil
	case isOneList:
		var jumps []string
		for i := g.jumps; i > 0; i-- {
			jumps = append(jumps, jump(i))
		}
		return []string{"ProxyJump " + strings.Join(jumps, ",")}
	default:
		return []string{"ProxyJump " + jump(hop+1)}
	}
}

func (g *generator) addBlock(name string, options []string) {
	header := pick(g, "Host "+name, "Host other *"+name[2:]+" !none", "Match originalhost "+name,
		`Match originalhost `+name+` exec "test %n = `+name+`"`)
	block := append([]string{header}, options...)
	if g.oneIn(3) {
		g.writeLines(name+".conf", block)
		block = []string{"Host *", "Include " + g.home + "/" + name + ".c*"}
	}
	g.config = append(g.config, block...)
}

// authorize lets more keys into a jump host, or few logins would get as far as the host behind it.
func (g *generator) authorize(server *sshd.Server, isJump bool) {
	count := pick(g, 1, 3, 5, 7)
	if isJump {
		count = pick(g, 6, 7, 7, 7)
	}
	var lines, names []string
	for _, i := range g.Perm(len(g.network.keys))[:count] {
		key := g.network.keys[i]
		lines = append(lines, fmt.Sprintf(`command="echo %s" %s`, key.name, key.public))
		names = append(names, key.name)
	}
	// sshd refuses two keys that force different commands.
	if server == g.network.servers[len(g.network.servers)-1] {
		for i, line := range lines {
			lines[i] = strings.Replace(line, names[i], "two keys", 1)
		}
	} else if g.oneIn(2) {
		lines = append(lines, `cert-authority,command="echo a certificate" `+g.network.keyFile("ca.pub"))
		names = append(names, "the authority")
	}
	g.write(server.AuthorizedKeys(), strings.Join(lines, "\n"))
	g.describe("server %d at %s accepts %v", slices.Index(g.network.servers, server), server.IP, names)
}
