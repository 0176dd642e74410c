package ssh

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// Nginx reads and replaces files in the configuration of nginx on hosts.
type Nginx struct{ shell shell }

// NewNginx returns one that connects through the pool.
func NewNginx(pool *sshconn.Pool) Nginx { return Nginx{shell: shell{pool: pool}} }

// NginxSite is one balancer's file on one host.
type NginxSite struct {
	Target   protocol.Target
	UID      string
	Balancer desired.Balancer
}

// NginxFile is what a host has.
type NginxFile struct {
	Exists  bool
	Content string
	// Unloaded is true if a write was cut off before nginx was seen to take it.
	Unloaded bool
	Running  bool
}

// Read changes nothing, and needs no nginx.
func (n Nginx) Read(ctx context.Context, site NginxSite) (NginxFile, error) {
	r, err := n.shell.ask(ctx, site.Target, invocation{script: "nginx.sh", args: []string{"read", site.Balancer.NginxConfigPath(), site.Balancer.Nginx.PIDFile}})
	has := func(word string) bool { return slices.Contains(r.words, word) }
	return NginxFile{Exists: has("present"), Content: string(r.rest), Unloaded: has("unloaded"), Running: has("running")}, err
}

// Write replaces the file or, with no content, removes it. The superseded files go in the same reload,
// if they are the cluster's. If nginx does not take the result, all is put back as it was.
func (n Nginx) Write(ctx context.Context, site NginxSite, content string, superseded []string) (running bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	settings := site.Balancer.Nginx
	args := []string{"write", site.Balancer.NginxConfigPath(), settings.PIDFile, site.UID, settings.MainDir, settings.StreamDir, strings.Join(superseded, "\n")}
	r, err := n.shell.await(ctx, site.Target, invocation{script: "nginx.sh", args: append(args, settings.Command...), stdin: strings.NewReader(content + "# end\n")})
	if err != nil {
		return false, err
	}
	// What comes before the message is the time and a process ID.
	said := regexp.MustCompile(`(?m)^.*\[(emerg|alert|crit)\] (\d+#\d+: )?`).ReplaceAllString(string(r.rest), "")
	problem := nginxProblem(r.words[0], text.Line(said, 280), site.Balancer)
	if problem != "" {
		return false, failure.Permanent.Errorf("%s", problem)
	}
	return r.words[0] == "running", nil
}

func nginxProblem(answer, said string, b desired.Balancer) string {
	include := "; put `include " + b.Nginx.StreamDir + "/*.conf;` in its stream block"
	switch {
	case answer == "missing":
		return "there is no program " + b.Nginx.Command[0] + "; install nginx with a task, or set load_balancer.nginx.command"
	case answer == "ignored" && b.IsStream():
		return "nginx does not include " + b.NginxConfigPath() + include
	case answer == "ignored":
		return "nginx does not include " + b.NginxConfigPath() + "; set load_balancer.nginx.http_dir to a folder that its http block includes"
	case answer == "unloaded":
		return "nginx did not take the new configuration, and the old one still serves; its error log says why, which is mostly that the port is in use"
	case answer != "rejected":
		return ""
	case strings.Contains(said, `unknown directive "stream"`):
		said += "; install its stream module (on Debian, libnginx-mod-stream)"
	case strings.Contains(said, `"stream" directive is duplicate`):
		said += include
	case strings.Contains(said, "duplicate default server"):
		said += "; remove the other site on this port (on Debian, /etc/nginx/sites-enabled/default), or choose another load_balancer.port"
	}
	return "the configuration failed its test, and the old one stays: " + said
}
