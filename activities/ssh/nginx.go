package ssh

import (
	"context"
	"maps"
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

// NginxSite is one load balancer on one host.
type NginxSite struct {
	Target sshtarget.Target
	// UID is the cluster's.
	UID      string
	Balancer desired.Balancer
}

// NginxFile is what a host has of one of a site's files.
type NginxFile struct {
	Exists  bool
	Content string
	// Unloaded is true if a write was cut off before nginx was seen to load it.
	Unloaded bool
	// Running is true if nginx is running.
	Running bool
}

// Read changes nothing, and works on a host that has no nginx.
func (n Nginx) Read(ctx context.Context, site NginxSite, path string) (NginxFile, error) {
	response, err := n.shell.Run(ctx, site.Target, shell.Call{
		Script:   script("nginx.sh"),
		Args:     []string{"read", site.Balancer.Nginx.PIDFile, path},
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

// Write replaces the files that are the keys of contents, and removes the others if they are the cluster's, all in one
// reload. If nginx does not load the result, every file is put back as it was.
func (n Nginx) Write(
	ctx context.Context, site NginxSite, contents map[string]string, removed []string,
) (running bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, nginxWriteTimeout)
	defer cancel()

	settings := site.Balancer.Nginx
	paths := slices.Sorted(maps.Keys(contents))
	var input strings.Builder
	for _, path := range paths {
		input.WriteString(contents[path] + "# next\n")
	}
	args := []string{
		"write", settings.PIDFile, strings.Join(paths, "\n"), site.UID, settings.MainDir, settings.StreamDir,
		strings.Join(removed, "\n"),
	}
	response, err := n.shell.RunWithoutTimeout(ctx, site.Target, shell.Call{
		Script: script("nginx.sh"),
		Args:   append(args, settings.Command...),
		Stdin:  strings.NewReader(input.String() + endOfInput),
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
		path := strings.TrimSpace(string(response.Payload))
		advice := "set load_balancer.nginx.http_dir to a folder that its http block includes"
		if path == balancer.NginxPath(true) {
			advice = streamIncludeAdvice(balancer)
		}
		return failure.Permanent.Errorf("nginx does not include %s; %s", path, advice)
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
			"or choose another port"
	default:
		return message
	}
}

func streamIncludeAdvice(balancer desired.Balancer) string {
	return "put `include " + balancer.Nginx.StreamDir + "/*.conf;` in its stream block"
}
