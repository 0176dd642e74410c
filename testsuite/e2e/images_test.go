package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestGoldenImages(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.task("os", `echo baked >"$SIMHOST_ROOT/etc/baked"`)
	w.task("app", `cat "$SIMHOST_ROOT/etc/baked"`)
	w.spec(`
images: {base: {type: cx23, image: debian-12, tasks: [os]}}
pools: {web: {count: 2, type: cx23, image: base, tasks: [os, app]}}
tasks: {app: {depends_on: [os]}}`)
	w.fails("plan").prints("image base has not been built", "slipway image build base")
	w.start("image", "build", "bsae").exits(2).prints(`no image "bsae"`)

	w.ok("image", "build").prints("The image has the ID")
	assert.Equal(t, []string{"images shop-base", "ssh_keys shop"}, cloudResources(t, api))
	assert.ElementsMatch(t, []string{"web-1/app", "web-2/app"}, w.startedBy(0, "apply", "--yes"))
	assert.Equal(t, []string{
		"web-1/os completed 0", "web-1/app completed 1", "web-2/os completed 0", "web-2/app completed 1",
	}, w.taskStates())
	servers := w.status().Servers
	assert.NotEqual(t, servers[0].HostKey, servers[1].HostKey)
	assert.NotEqual(t,
		readOnServer(t, cloud, "shop-web-1", simhost.MachineIDPath),
		readOnServer(t, cloud, "shop-web-2", simhost.MachineIDPath),
	)
	assert.FileExists(t, cloud.Machine("shop-web-1").Path("var/lib/slipway/shop/web-1/done/os"))

	w.ok("image", "build", "base")
	w.assertNoChanges()
	images := func() []struct{ ID int64 } {
		return decode[struct{ Images []struct{ ID int64 } }](w.ok("image", "list", "--json")).Images
	}
	both := images()
	require.Len(t, both, 2)
	w.ok("image", "prune").prints("nothing needs to change")
	w.fails("image", "prune", "--keep", "1").prints("delete image base/", "add --yes")
	w.ok("image", "prune", "--keep", "1", "--yes")
	assert.Equal(t, both[:1], images())

	w.ok("destroy", "--yes").prints("--delete-images deletes it")
	assert.Equal(t, []string{"images shop-base"}, cloudResources(t, api))
	assert.Equal(t, both[:1], images())
	w.ok("destroy", "--yes", "--delete-images")
	assert.Empty(t, cloudResources(t, api))
}

func TestTheImageBuilderIsAlwaysDeleted(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.spec("images: {base: {type: cx23, image: debian-12, tasks: [os]}}")

	w.task("os", "echo no such package; exit 100")
	w.fails("image", "build").prints("no such package")
	assert.Equal(t, []string{"ssh_keys shop"}, cloudResources(t, api))

	w.tasks("os")
	cloud.Inject(hcloudsim.Fault{Request: "POST /servers/*/actions/create_image", FailAction: "create_image"})
	w.fails("image", "build").prints("create_image failed")
	assert.Equal(t, []string{"ssh_keys shop"}, cloudResources(t, api))

	w.task("os", `echo $$ >"$T/pid"; hold never`)
	build := w.start("image", "build")
	w.awaitPID("pid")
	w.ok("cancel")
	build.exits(1)
	assert.Equal(t, []string{"ssh_keys shop"}, cloudResources(t, api))
	w.ok("destroy", "--yes")
	assert.Empty(t, cloudResources(t, api))
}

func TestASecretThatHasChangedSinceTheBuildIsUpdated(t *testing.T) {
	w, _, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.tasks("os")
	w.operations("os", "", "update")
	w.spec(`
images: {base: {type: cx23, image: debian-12, tasks: [os]}}
pools: {web: {count: 2, type: cx23, image: base, tasks: [os]}}
tasks: {os: {params: {password: {env: PASSWORD}}}}`)
	w.with("PASSWORD=first-password").ok("image", "build")
	assert.Empty(t, w.with("PASSWORD=first-password").startedBy(0, "apply", "--yes", "--server", "web-1"))
	assert.Equal(t,
		[]string{"web-2/os:update"}, w.with("PASSWORD=other-password").startedBy(0, "apply", "--yes", "--server", "web-2"),
	)
}
