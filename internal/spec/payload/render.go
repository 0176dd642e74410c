// Package payload turns a task's stored files into the ones that a host gets.
package payload

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// Limits on templates. Parsing happens in the caller's process, and needs memory by the size and stack by the actions.
const (
	maxTemplateBytes = 4 << 20
	maxActions       = 50_000
	maxRenderTime    = 10 * time.Second
	minRenderTime    = time.Second
)

// TemplateData are what a template sees.
type TemplateData struct {
	Cluster, Environment string
	Task, Profile, Op    string
	// Params, like Labels, is a loose map because sprig's functions take no other.
	Params  map[string]any
	Server  Server
	Servers []Server
}

// Server is what a template sees of a server.
type Server struct {
	Name, Role, Pool, FailureDomain string
	PublicIP, PrivateIP             string
	Labels                          map[string]any
}

// NewServer puts a host and its addresses together.
func NewServer(host desired.Host, publicIP, privateIP string) Server {
	labels := map[string]any{}
	for key, value := range host.Labels {
		labels[key] = value
	}
	return Server{Name: host.Name, Role: host.Role, Pool: host.Pool, FailureDomain: host.FailureDomain, PublicIP: publicIP, PrivateIP: privateIP, Labels: labels}
}

// NewTemplateData takes parameters whose values have all been filled in.
func NewTemplateData(p *desired.Cluster, task *desired.Task, params []desired.Param) TemplateData {
	facts := TemplateData{Cluster: p.Name, Environment: p.Environment, Task: task.Name, Profile: task.Profile, Op: string(task.Operation), Params: map[string]any{}}
	for _, param := range params {
		facts.Params[param.Name] = templateValue(param)
	}
	return facts
}

// FileError is an error at a line of a task's file.
type FileError document.Problem

func (f *FileError) Error() string { return document.Problem(*f).String() }

// Parse checks a template's syntax. Its error is a *Fault.
func Parse(folder string, file taskdir.File) (*template.Template, error) {
	start := startOf(folder, file.Name)
	if len(file.Content) > maxTemplateBytes || bytes.Count(file.Content, []byte("{{")) > maxActions {
		return nil, &FileError{Position: start, Message: "this template is over the limit of 4 MiB or of 50,000 actions; split it"}
	}
	functions := sprig.TxtFuncMap()
	// These would hand the worker's own environment and network to a template.
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["shquote"] = func(value any) string { return text.ShellQuote(fmt.Sprint(value)) }
	functions["index"] = strictIndex
	parsed, err := template.New("T").Option("missingkey=error").Funcs(functions).Parse(string(file.Content))
	if err != nil {
		return nil, locate(start, err)
	}
	return parsed, nil
}

func startOf(elements ...string) document.Position {
	return document.Position{File: path.Join(elements...), Line: 1, Column: 1}
}

// locate takes the position out of the template package's message, which has no field for it, or else uses the fallback.
func locate(fallback document.Position, err error) *FileError {
	fault := &FileError{Position: fallback, Message: err.Error()}
	parts := regexp.MustCompile(`(?s)^template: T:(\d+)(?::(\d+))?: (?:executing "T" )?(.*)`).FindStringSubmatch(err.Error())
	if parts != nil {
		column, _ := strconv.Atoi(parts[2])
		fault.Line, _ = strconv.Atoi(parts[1])
		fault.Column, fault.Message = column+1, parts[3]
	}
	if strings.Contains(fault.Message, "map has no entry for key") {
		fault.Message += "; set it in the spec, or test for it with hasKey"
	}
	return fault
}

// Render returns the files with each template replaced by its result. folder is where they came from.
// A template that fails, or passes the task's timeout or a limit on time or memory, gives a *Fault.
// That tells nothing of the parameters that secrets names.
func Render(
	ctx context.Context, timeout time.Duration, folder string, files []taskdir.File, facts TemplateData, secrets ...string,
) ([]taskdir.File, error) {
	answer, err := renderTemplates(ctx, timeout, folder, files, facts, secrets)
	if err != nil {
		return nil, err
	}
	if answer.Runaway != nil {
		return nil, answer.Runaway
	}
	rendered, faults := fillIn(files, answer.Results)
	fault := cmp.Or(faults...)
	if fault != nil {
		return nil, fault
	}
	return rendered, nil
}

func renderTemplates(
	ctx context.Context, timeout time.Duration, folder string, files []taskdir.File, facts TemplateData, secrets []string,
) (reply, error) {
	r := request{Folder: folder, TimeLimit: max(minRenderTime, min(timeout, maxRenderTime))}
	for _, file := range files {
		if file.IsTemplate() {
			r.Templates = append(r.Templates, file)
		}
	}
	if len(r.Templates) == 0 {
		return reply{}, nil
	}
	if err := r.setFacts(facts); err != nil {
		return reply{}, err
	}
	answer, err := processes.render(ctx, r)
	if err != nil {
		return reply{}, err
	}
	return answer, withholdSecrets(ctx, r, facts, secrets, answer.Results)
}

// fillIn puts the results in place of the templates. faults has an entry for each file, which is nil for a good one.
func fillIn(files []taskdir.File, results []result) (rendered []taskdir.File, faults []*FileError) {
	rendered, faults = slices.Clone(files), make([]*FileError, len(files))
	for i, file := range files {
		if file.IsTemplate() {
			rendered[i].Name, rendered[i].Content, faults[i] = file.HostPath(), results[0].Content, results[0].Fault
			results = results[1:]
		}
	}
	return rendered, faults
}

// UsesServers reports whether a template may look at .Servers.
func UsesServers(file taskdir.File) bool {
	return file.IsTemplate() && bytes.Contains(file.Content, []byte(".Servers"))
}

// WithPlaceholders fills in parameters without running anything: secrets as told, and outputs with their own names.
func WithPlaceholders(params []desired.Param, secret func(name string) string) []desired.Param {
	filled := slices.Clone(params)
	for i, param := range params {
		if param.Secret != "" {
			filled[i].Value = secret(param.Secret)
		} else if param.Output != nil {
			filled[i].Value = "OUTPUT:" + param.Output.String()
		}
	}
	return filled
}

// UsesNodeConfig reports whether a file names the variable that points at the node's configuration.
func UsesNodeConfig(file taskdir.File) bool {
	return bytes.Contains(file.Content, []byte("SLIPWAY_NODE_CONFIG"))
}
