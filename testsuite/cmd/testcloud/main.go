// Testcloud serves a simulated Hetzner Cloud API, whose servers answer SSH on loopback addresses.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/simhost"
)

func main() {
	var options hcloudsim.Options
	listen := flag.String("listen", "127.0.0.1:0", "loopback `address` to serve on")
	keyFile := flag.String("write-key", "", "also write a new SSH private key to this `file`, as ssh-keygen would")
	flag.DurationVar(&options.ActionTime, "action-time", 300*time.Millisecond, "how long each action runs")
	flag.IntVar(&options.ClockSpeed, "clock-speed", hcloudsim.DefaultClockSpeed,
		"how many times as fast as real time the clock runs, on which a resize takes 160s")
	flag.DurationVar(&options.BootTime, "boot-time", 0,
		"how long starting a server takes (default: 10s of the clock, and at least the action time)")
	flag.DurationVar(&options.InterfaceDelay, "interface-delay", 0,
		"how late a guest has its private address (default: 20s of the clock)")
	flag.DurationVar(&options.ReleaseTime, "release-time", 0,
		"how long a deleted server holds what was attached to it (default: 30s of the clock)")
	deprecated := flag.String("deprecate", "", "images and server types that end in a month, as `names` with commas")
	flag.BoolVar(&options.IgnoreShutdown, "ignore-shutdown", false, "guests ignore the signal to shut down")
	flag.DurationVar(&options.SSHDelay, "ssh-delay", 0, "how long after it runs a server answers SSH")
	flag.DurationVar(&options.CloudInit, "cloud-init-time", 300*time.Millisecond,
		"how long cloud-init goes on after that")
	flag.DurationVar(&options.HealthInterval, "health-interval", 0,
		"how often load balancers check their targets (default: as each service says)")
	flag.IntVar(&options.RateLimit, "rate-limit", 3600, "the most requests in a burst; one more is allowed each second")
	flag.IntVar(&options.ServerQuota, "server-quota", 0, "the most servers there can be (default: no limit)")
	flag.Parse()

	err := writeKey(*keyFile)
	if err == nil {
		err = serve(*listen, options, *deprecated)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testcloud:", err)
		os.Exit(1)
	}
}

func writeKey(path string) error {
	if path == "" {
		return nil
	}
	private, _, err := simhost.NewKey()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(private)
	return errors.Join(err, file.Close())
}

func serve(address string, options hcloudsim.Options, deprecated string) (err error) {
	if options.ClockSpeed < 1 {
		return errors.New("--clock-speed must be at least 1, which is real time")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	tcp, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || !tcp.IP.IsLoopback() {
		return errors.New(
			"--listen takes a loopback address such as 127.0.0.1:8080: whoever reaches this can run commands as you",
		)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	options.Dir, err = os.MkdirTemp("", "testcloud-")
	if err != nil {
		return err
	}

	cloud := hcloudsim.New(options)
	for name := range strings.SplitSeq(deprecated, ",") {
		if name != "" && !cloud.Deprecate(name, time.Now().AddDate(0, 1, 0)) {
			unknown := fmt.Errorf("--deprecate: there is no image or server type named %s", name)
			return errors.Join(unknown, cloud.Close(), os.RemoveAll(options.Dir))
		}
	}
	server := &http.Server{Handler: cloud, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Fprintf(os.Stderr, "A simulated cloud. Its servers run scripts on this machine, as you, under %s.\n", options.Dir)
	fmt.Printf("HCLOUD_ENDPOINT=http://%s/v1\n", listener.Addr())

	err = server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	for _, violation := range cloud.Violations() {
		err = errors.Join(err, errors.New(violation))
	}
	return errors.Join(err, cloud.Close(), os.RemoveAll(options.Dir))
}
