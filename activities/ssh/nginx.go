package ssh

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// nginxWriteTimeout allows for waiting on another cluster's write, two tests of the configuration, and a reload.
const nginxWriteTimeout = 3 * time.Minute

// Nginx reads and replaces files of nginx's configuration on hosts, for the activities that publish services.
type Nginx struct{ shell shell.Shell }

// NewNginx returns an Nginx that connects through the pool.
func NewNginx(pool *sshconn.Pool) Nginx { return Nginx{shell: shell.Shell{Pool: pool}} }

// NginxSite is one load balancer's file on one host.
type NginxSite struct {
	Target sshtarget.Target
	// UID is the cluster's.
	UID      string
	Balancer desired.Balancer
}

// NginxFile is what a host has of a site.
type NginxFile struct {
	Exists  bool
	Content string
	// Unloaded is true if a write was cut off before nginx was seen to load it.
	Unloaded bool
	// Running is true if nginx is running.
	Running bool
}

// Read changes nothing, and works on a host that has no nginx.
func (n Nginx) Read(ctx context.Context, site NginxSite) (NginxFile, error) {
	response, err := n.shell.Run(ctx, site.Target, shell.Call{
		Script:   script("nginx.sh"),
		Args:     []string{"read", site.Balancer.NginxConfigPath(), site.Balancer.Nginx.PIDFile},
		ReadOnly: true,
	})
	if err != nil {
		return NginxFile{}, err
	}
	return NginxFile{
		Exists:   slices.Contains(response.Status, "present"),
		Content:  string(response.Payload),
		Unloaded: slices.Contains(response.Status, "unloaded"),
		Running:  slices.Contains(response.Status, "running"),
	}, nil
}

// Write replaces the site's file, or removes it if content is empty. The superseded files are removed in the same
// reload, if they are the cluster's. If nginx does not load the result, every file is put back as it was.
func (n Nginx) Write(
	ctx context.Context, site NginxSite, content string, superseded []string,
) (running bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, nginxWriteTimeout)
	defer cancel()

	settings := site.Balancer.Nginx
	args := []string{
		"write", site.Balancer.NginxConfigPath(), settings.PIDFile, site.UID, settings.MainDir, settings.StreamDir,
		strings.Join(superseded, "\n"),
	}
	response, err := n.shell.RunWithoutTimeout(ctx, site.Target, shell.Call{
		Script: script("nginx.sh"),
		Args:   append(args, settings.Command...),
		Stdin:  strings.NewReader(content + endOfInput),
	})
	if err != nil {
		return false, err
	}
	if err := nginxWriteError(response, site.Balancer); err != nil {
		return false, err
	}
	return response.Status.Kind() == "running", nil
}

// nginxWriteError returns nil unless nginx.sh has undone the write.
func nginxWriteError(response shell.Response, balancer desired.Balancer) error {
	switch response.Status.Kind() {
	case "missing":
		return failure.Permanent.Errorf(
			"there is no program %s; install nginx with a task, or set load_balancer.nginx.command",
			balancer.Nginx.Command[0])
	case "ignored":
		advice := "set load_balancer.nginx.http_dir to a folder that its http block includes"
		if balancer.IsStream() {
			advice = streamIncludeAdvice(balancer)
		}
		return failure.Permanent.Errorf("nginx does not include %s; %s", balancer.NginxConfigPath(), advice)
	case "unloaded":
		return failure.Permanent.Errorf("nginx did not take the new configuration, and the old one still serves; " +
			"its error log says why, which is mostly that the port is in use")
	case "rejected":
		return failure.Permanent.Errorf("the configuration failed its test, and the old one stays: %s",
			explainNginxTest(string(response.Payload), balancer))
	default:
		return nil
	}
}

// explainNginxTest shortens the output of nginx -t, and adds advice for the common errors.
func explainNginxTest(output string, balancer desired.Balancer) string {
	// Each line starts with the time, a level and a process ID.
	logPrefix := regexp.MustCompile(`(?m)^.*\[(emerg|alert|crit)\] (\d+#\d+: )?`)
	message := text.Line(logPrefix.ReplaceAllString(output, ""), 280)

	switch {
	case strings.Contains(message, `unknown directive "stream"`):
		return message + "; install its stream module (on Debian, libnginx-mod-stream)"
	case strings.Contains(message, `"stream" directive is duplicate`):
		return message + "; " + streamIncludeAdvice(balancer)
	case strings.Contains(message, "duplicate default server"):
		return message + "; remove the other site on this port (on Debian, /etc/nginx/sites-enabled/default), " +
			"or choose another load_balancer.port"
	default:
		return message
	}
}

func streamIncludeAdvice(balancer desired.Balancer) string {
	return "put `include " + balancer.Nginx.StreamDir + "/*.conf;` in its stream block"
}
