package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// withNix gives the host the real Nix, with a store of its own. It writes a flake whose systems only record that they
// are activated.
func withNix(t *testing.T) *workstation {
	t.Helper()
	w := withHost(t)
	w.serve()
	for _, program := range []string{"nix", "nix-env", "nix-store"} {
		require.NoError(t, os.WriteFile(filepath.Join(w.host.Bin, program), fmt.Appendf(nil, `#!/bin/sh
export NIX_STORE_DIR=%[1]s/store NIX_STATE_DIR=%[1]s/var NIX_LOG_DIR=%[1]s/log NIX_CONF_DIR=%[1]s
exec %[2]s "$@"`, w.path("nix"), peer.Find(t, program)), 0o700))
	}
	// The store is read-only, which would keep the test's folder from being deleted.
	t.Cleanup(func() { _ = exec.CommandContext(context.Background(), "chmod", "-R", "u+w", w.path("nix")).Run() })
	w.write("nix/nix.conf", fmt.Sprintf(`sandbox = false
build-users-group =
substituters =
flake-registry = %s
`, w.path("nix/registry.json")))
	nixSystem := map[string]string{"amd64": "x86_64-linux", "arm64": "aarch64-linux"}[runtime.GOARCH]
	w.write("nix/registry.json", `{"version": 2, "flakes": []}`)
	w.write("flake/flake.nix", fmt.Sprintf(`{ outputs = _: let
  system = name: more: { config.system.build.toplevel = derivation {
    name = "system-${name}"; system = %[1]q; builder = "/bin/sh"; PATH = "/usr/bin:/bin";
    script = ''
      #!/bin/sh
      echo "$SLIPWAY_SERVER/${name}:$1" >>%[2]s/started
      echo ${name} >%[2]s/$SLIPWAY_SERVER.system
      ${more}
    '';
    args = [ "-c" "mkdir -p $out/bin && echo \"$script\" >$out/bin/switch-to-configuration && chmod +x $out/bin/*" ];
  }; };
in { nixosConfigurations = {
  one = system "one" "echo '%[4]s' >>%[3]s";
  sick = system "sick" "";
  shut = system "shut" ": >%[3]s";
}; }; }`, nixSystem, w.path("trace"), w.host.AuthorizedKeys(), w.publicKey))
	return w
}

func TestSystemsAreActivatedAndRolledBack(t *testing.T) {
	w := withNix(t)
	confirm := "2m"
	apply := func(status int, system string) []string {
		w.spec(fmt.Sprintf(`
rollout: {batch: 1, max_failures: 5}
classes:
  nixos:
    desired_system: {flake_ref: "path:%s", %s,
      health_check_command: [sh, -c, '! grep -q "$1" "$2/$SLIPWAY_SERVER.system"', "; false", sick, %q]}
servers:
  a: {@HOST@, class: nixos, tasks: [{name: desired-system, params: {nix_profile: %q}}]}
  b: {@HOST@, class: nixos, tasks: [{name: desired-system, params: {nix_profile: %q}}]}
tasks: {desired-system: {confirm_timeout: %s}}`,
			w.path("flake"), system, w.path("trace"), w.path("a"), w.path("b"), confirm,
		))
		return w.startedBy(status, "apply", "--yes")
	}
	generation := func(server string) string {
		link, err := os.Readlink(w.path(server))
		require.NoError(t, err)
		return link
	}
	assert.ElementsMatch(t, []string{"a/one:switch", "b/one:switch"}, apply(0, "nixos_configuration: one"))

	tried := apply(1, "nixos_configuration: sick, rollback_on_failure: true")
	require.NotEmpty(t, tried)
	first := tried[0][:1]
	assert.Equal(t, []string{first + "/sick:switch", first + "/one:switch"}, tried, "it stops at the first rollback")
	assert.Equal(t, first+"-1-link", generation(first))
	w.ok("status", "--json").
		prints("its health check failed, with exit status 1; rolled back", "-system-sick to ", `"rollback": "done"`)
	assert.Equal(t, "failed", w.nodeStates()[first])

	confirm = "2s"
	tried = apply(1, "nixos_configuration: shut")
	require.NotEmpty(t, tried)
	first = tried[0][:1]
	confirm = "2m"
	assert.Equal(t, []string{first + "/shut:switch", first + "/one:switch"}, tried,
		"a host that locks the worker out rolls back by itself")
	assert.Equal(t, first+"-1-link", generation(first))
	w.ok("status", "--json").prints("no worker got in over a new connection")

	assert.ElementsMatch(t,
		[]string{"a/sick:test", "b/sick:test"}, apply(1, "nixos_configuration: sick, switch_action: test"),
	)
	built, err := filepath.Glob(w.path("nix/store/*-system-one"))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"a/one:boot", "b/one:boot"}, apply(0, "switch_action: boot, store_path: "+built[0]))
	assert.Equal(t, map[string]string{"a": "active", "b": "active"}, w.nodeStates())
}

func TestOrdinaryTasksAreGuardedToo(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.task("app", `echo from install >note; eval "${PARAM_DO-}"`)
	w.write("tasks/app/rollback.sh", w.script(":back", `grep -q "from install" note && [ "$PARAM_DO" != "exit 4" ]`))
	for _, test := range []struct{ settings, reason string }{
		{"params: {do: exit 3}", "exit status 3; rolled back"},
		{"params: {do: exit 4}", "exit status 4; its rollback failed too"},
		{"params: {do: sleep 600}, timeout: 15s", "killed at its timeout; rolled back"},
		{"health_check: [sleep, 600], health_timeout: 1s", "its health check failed, with exit status 137; rolled back"},
		{"health_check: [no such program]", "its health check failed, with exit status 127; rolled back"},
	} {
		w.spec("\nservers: {a: {@HOST@, tasks: [{name: app, retries: 2, " + test.settings + "}]}}")
		assert.Equal(t, []string{"a/app", "a/app:back"}, w.startedBy(1, "apply", "--yes"), test.settings)
		assert.Equal(t, test.reason, w.status().Servers[0].Tasks[0].Reason)
	}
	w.edit("no such program", "test, -s, note")
	assert.Equal(t, []string{"a/app"}, w.startedBy(0, "apply", "--yes"))
}

// nix, disko and nixos-anywhere are stand-ins that record their arguments. The inspection of the host is real.
func TestAnInstallationNeedsItsDiskNamed(t *testing.T) {
	w := withHost(t)
	standIns := map[string]string{
		"nix": `case $* in
*prefetch*) echo '{"storePath": "` + w.path("flake") + `"}' ;;
*) ln -s / system ;;
esac`,
		"disko":          `sed "s|DEVICE|$6|" "$7" >format; echo "$PWD/format"`,
		"nixos-anywhere": `echo "$@" >` + w.path("trace/anywhere") + "; cp /bin/true " + w.host.Bin + "/nixos-version",
	}
	for name, body := range standIns {
		w.write("bin/"+name, "#!/bin/sh\n"+body)
		require.NoError(t, os.Chmod(w.path("bin/"+name), 0o700))
	}
	w = w.with("PATH=" + w.path("bin") + ":" + os.Getenv("PATH"))
	w.serve()
	w.tasks("app")
	w.write("flake/disk.nix", "erase /dev/other")
	w.spec(`
servers:
  a:
    @HOST@
    tasks: [app]
    install_plan:
      flake_ref: github:o/r
      disko_config_path: disk.nix
      target_disk: /dev/sda
      target_disk_by_id: /dev/null`)

	w.fails("apply", "--yes").prints("slipway node install a --disk /dev/null")
	assert.Equal(t, map[string]string{"a": "pending"}, w.nodeStates())
	w.fails("apply", "--yes", "--profile", "erase").prints("nobody has approved")
	w.fails("node", "install", "a", "--yes").prints("would erase /dev/null on a")
	w.fails("node", "install", "a", "--disk", "/dev/sda").prints("is for /dev/null")
	w.fails("node", "install", "a", "--disk", "/dev/null").prints("would erase another disk")
	assert.NoFileExists(t, w.path("trace/anywhere"))
	assert.Empty(t, w.started())

	w.write("flake/disk.nix", "erase DEVICE")
	w.ok("node", "install", "a", "--disk", "/dev/null")
	assert.Regexp(t,
		`^-i \S+ --ssh-port \d+ --copy-host-keys --store-paths \S+/format / \S+@`+w.host.IP, w.read("trace/anywhere"),
	)
	assert.Equal(t, []string{"a/app"}, w.startedBy(0, "apply", "--yes"))
	w.fails("node", "install", "a", "--disk", "/dev/null").prints("has been installed")
	w.ok("state", "reset", "--yes")
	w.fails("node", "install", "a", "--disk", "/dev/null").prints("has NixOS installed, so nothing was erased")
}
