package helm

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"github.com/slipway/slipway/internal/base/confine"
	"github.com/slipway/slipway/internal/base/text"
)

// childName, in place of the program's name, makes the program try a chart for its parent.
const childName = "slipway-chart"

// Helm's engine does not say which file it is at, and lookup is its only function that calls back.
// So each file begins and ends with a lookup that has one of these for its API version.
const (
	enterMark = "slipway:enter"
	leaveMark = "slipway:leave"
)

//nolint:gochecknoinits // Any program that can install a chart must also be able to be the child, and this comes before its main.
func init() {
	if confine.IsChild(childName) {
		serveTrial()
	}
}

// trialChild is the process that renders a chart. It has no way to the API but through its parent.
type trialChild struct {
	answers chan lookupAnswer
	// mutex guards the rest.
	mutex   sync.Mutex
	replies *gob.Encoder
	// files are the templates being rendered, of which each has included the next.
	files []string
}

// serveTrial does not return. It ends the process as soon as the parent has gone, also in the middle of a template.
func serveTrial() {
	confine.LimitMemory(maxRenderMemory)
	requests := gob.NewDecoder(os.Stdin)
	var t trial
	if requests.Decode(&t) != nil {
		os.Exit(0)
	}
	c := &trialChild{answers: make(chan lookupAnswer, 1), replies: gob.NewEncoder(os.Stdout)}
	go func() { c.send(trialReply{Ended: true, Limit: c.try(t)}) }()
	for {
		var answer lookupAnswer
		if requests.Decode(&answer) != nil {
			os.Exit(0)
		}
		c.answers <- answer
	}
}

func (c *trialChild) send(reply trialReply) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.files) > 0 {
		reply.File = c.files[len(c.files)-1]
	}
	_ = c.replies.Encode(reply) // It fails only if the parent has gone.
	if reply.Ended {
		os.Exit(0)
	}
}

// try returns the limit that the chart has passed, if any.
func (c *trialChild) try(t trial) string {
	var err error
	switch confine.Run(maxRenderMemory, t.TimeLimit, func() { err = c.render(t) }) {
	case confine.OutOfMemory:
		return tooMuchMemory
	case confine.OutOfTime:
		return fmt.Sprintf("the limit of %s of processor time; look for a loop that does not end", text.Duration(t.TimeLimit))
	case confine.Finished:
	}
	if errors.Is(err, errTooMuchOutput) {
		return err.Error()
	}
	return ""
}

var errTooMuchOutput = errors.New("the limit of 64 MiB of output; look for a value that grows without end")

// render takes the steps that Helm takes from a chart to its objects.
func (c *trialChild) render(t trial) error {
	loaded, err := t.Chart.load()
	if err != nil {
		return err
	}
	var values table
	if err := json.Unmarshal(t.Values, &values); err != nil {
		return err
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, values); err != nil {
		return err
	}
	// A schema may refer to the network, which is not this process's to reach.
	const skipSchema = true
	top, err := chartutil.ToRenderValuesWithSchemaValidation(loaded, values, t.Release, &t.Capabilities, skipSchema)
	if err != nil {
		return err
	}
	markTemplates(loaded)
	files, err := engine.RenderWithClientProvider(loaded, top, c)
	if err != nil {
		return err
	}
	size, largest := 0, ""
	for name, content := range files {
		size += len(content)
		if len(content) > len(files[largest]) {
			largest = name
		}
	}
	if size > maxRenderOutput {
		c.mark(enterMark, largest)
		return errTooMuchOutput
	}
	for name := range files {
		if strings.HasSuffix(name, "NOTES.txt") {
			delete(files, name)
		}
	}
	_, _, err = releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	return err
}

// markTemplates makes new files, since a dependency under two aliases has the same ones twice.
func markTemplates(c *chart.Chart) {
	const mark = `{{ if lookup %q %q "" "" }}{{ end }}`
	var marked []*chart.File
	for _, file := range c.Templates {
		name := path.Join(c.ChartFullPath(), file.Name)
		// The line break keeps a brace at the file's end from joining the mark's.
		data := slices.Concat(fmt.Appendf(nil, mark, enterMark, name), file.Data, fmt.Appendf(nil, "\n"+mark, leaveMark, name))
		marked = append(marked, &chart.File{Name: file.Name, Data: data})
	}
	c.Templates = marked
	for _, dependency := range c.Dependencies() {
		markTemplates(dependency)
	}
}

// mark tells the parent at once, since a crash would leave no time for it.
func (c *trialChild) mark(mark, file string) {
	c.mutex.Lock()
	if mark == enterMark {
		c.files = append(c.files, file)
	} else if len(c.files) > 0 {
		c.files = c.files[:len(c.files)-1]
	}
	c.mutex.Unlock()
	c.send(trialReply{})
}

// GetClientFor serves a template's lookup. It calls every kind namespaced, and leaves the truth to the parent.
func (c *trialChild) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return parentResource{child: c, apiVersion: apiVersion, kind: kind}, true, nil
}

// parentResource has the three methods that lookup calls.
type parentResource struct {
	dynamic.NamespaceableResourceInterface
	child                       *trialChild
	apiVersion, kind, namespace string
}

func (r parentResource) Namespace(name string) dynamic.ResourceInterface {
	r.namespace = name
	return r
}

func (r parentResource) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	object, err := r.ask(name)
	return &unstructured.Unstructured{Object: object}, err
}

func (r parentResource) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	object, err := r.ask("")
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetUnstructuredContent(object)
	return list, nil
}

func (r parentResource) ask(name string) (object table, err error) {
	notFound := apierrors.NewNotFound(schema.GroupResource{}, name)
	if r.apiVersion == enterMark || r.apiVersion == leaveMark {
		r.child.mark(r.apiVersion, r.kind)
		return nil, notFound
	}
	r.child.send(trialReply{Lookup: &[4]string{r.apiVersion, r.kind, r.namespace, name}})
	answer := <-r.child.answers
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	if err := kubejson.Unmarshal(answer.Object, &object); err != nil {
		return nil, err
	}
	if len(object) == 0 {
		return nil, notFound
	}
	return object, nil
}
