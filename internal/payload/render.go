// Package payload turns a task's stored files into the ones that a host gets.
package payload

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/taskdir"
	"github.com/slipway/slipway/internal/text"
)

// Facts are what a template sees.
type Facts struct {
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
func NewServer(host plan.Host, publicIP, privateIP string) Server {
	labels := map[string]any{}
	for key, value := range host.Labels {
		labels[key] = value
	}
	return Server{Name: host.Name, Role: host.Role, Pool: host.Pool, FailureDomain: host.FailureDomain, PublicIP: publicIP, PrivateIP: privateIP, Labels: labels}
}

// NewFacts takes parameters whose values have all been filled in.
func NewFacts(p *plan.Plan, task *plan.Task, params []plan.Param) Facts {
	facts := Facts{Cluster: p.Cluster, Environment: p.Environment, Task: task.Name, Profile: task.Profile, Op: string(task.Operation), Params: map[string]any{}}
	for _, param := range params {
		facts.Params[param.Name] = templateValue(param)
	}
	return facts
}

// Fault is an error at a line of a task's file.
type Fault document.Problem

func (f *Fault) Error() string { return document.Problem(*f).String() }

// Parse checks a template's syntax. Its error is a *Fault.
func Parse(folder string, file taskdir.File) (*template.Template, error) {
	functions := sprig.TxtFuncMap()
	// These would hand the worker's own environment and network to a template.
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["shquote"] = func(value any) string { return text.ShellQuote(fmt.Sprint(value)) }
	functions["index"] = strictIndex
	parsed, err := template.New("T").Option("missingkey=error").Funcs(functions).Parse(string(file.Content))
	return parsed, locate(path.Join(folder, file.Name), err)
}

// locate takes the position out of the template package's message, which has no field for it.
func locate(file string, err error) error {
	if err == nil {
		return nil
	}
	fault := &Fault{Position: document.Position{File: file, Line: 1, Column: 1}, Message: err.Error()}
	if parts := regexp.MustCompile(`(?s)^template: T:(\d+)(?::(\d+))?: (?:executing "T" )?(.*)`).FindStringSubmatch(err.Error()); parts != nil {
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
func Render(folder string, files []taskdir.File, facts Facts) ([]taskdir.File, error) {
	rendered := make([]taskdir.File, len(files))
	for i, file := range files {
		if rendered[i] = file; !file.IsTemplate() {
			continue
		}
		parsed, err := Parse(folder, file)
		if err != nil {
			return nil, err
		}
		var out boundedBuffer
		if err := parsed.Execute(&out, facts); err != nil {
			return nil, locate(path.Join(folder, file.Name), err)
		}
		rendered[i].Name, rendered[i].Content = file.Target(), out.Bytes()
	}
	return rendered, nil
}

type boundedBuffer struct{ bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.Len()+len(data) > taskdir.MaxUnpacked {
		return 0, errors.New("the result is over the limit of 32 MiB")
	}
	return b.Buffer.Write(data)
}

// UsesServers reports whether a template may look at .Servers.
func UsesServers(file taskdir.File) bool {
	return file.IsTemplate() && bytes.Contains(file.Content, []byte(".Servers"))
}

// StandIns fills in parameters without running anything: secrets as told, and outputs with their own names.
func StandIns(params []plan.Param, secret func(name string) string) []plan.Param {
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
