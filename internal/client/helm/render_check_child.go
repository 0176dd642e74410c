package helm

import (
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"

	"github.com/slipway/slipway/internal/base/confine"
	"github.com/slipway/slipway/internal/base/text"
)

// childName, given in place of the program's name, makes the program run one render check for its parent.
const childName = "slipway-chart"

// Helm's engine does not say which file it is rendering, and lookup is its only function that calls back. So every
// template is made to begin and end with a lookup that has one of these as its API version, and the file as its kind.
const (
	enterMarker = "slipway:enter"
	leaveMarker = "slipway:leave"
)

var errOutputLimit = errors.New(outputLimitMessage)

//nolint:gochecknoinits // Every program that can install a chart must be able to be the child, before its main starts.
func init() {
	if confine.IsChild(childName) {
		runAsChild()
	}
}

// renderChild is the process that renders a chart. It reaches the Kubernetes API only through its parent.
type renderChild struct {
	lookupResponses chan lookupResponse

	// mutex guards the remaining fields.
	mutex    sync.Mutex
	toParent *gob.Encoder
	// fileStack has the templates that are being rendered, each of which has included the next.
	fileStack []string
}

// runAsChild does not return. It ends the process as soon as the parent has gone, even in the middle of a template.
func runAsChild() {
	confine.LimitMemory(maxRenderMemory)
	fromParent := gob.NewDecoder(os.Stdin)
	var check renderCheck
	if err := fromParent.Decode(&check); err != nil {
		os.Exit(0)
	}

	child := &renderChild{lookupResponses: make(chan lookupResponse, 1), toParent: gob.NewEncoder(os.Stdout)}
	go func() {
		exceededLimit := child.renderWithinLimits(check)
		child.send(childMessage{IsLast: true, ExceededLimit: exceededLimit})
	}()

	for {
		var response lookupResponse
		if err := fromParent.Decode(&response); err != nil {
			os.Exit(0)
		}
		child.lookupResponses <- response
	}
}

// send adds the current file to a message, and ends the process after the last one.
func (c *renderChild) send(message childMessage) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if len(c.fileStack) > 0 {
		message.File = c.fileStack[len(c.fileStack)-1]
	}
	_ = c.toParent.Encode(message) // It fails only if the parent has gone.
	if message.IsLast {
		os.Exit(0)
	}
}

// renderWithinLimits describes the limit that the chart has exceeded, or returns "" if it has exceeded none.
func (c *renderChild) renderWithinLimits(check renderCheck) string {
	var err error
	outcome := confine.Run(maxRenderMemory, check.TimeLimit, func() { err = c.render(check) })
	switch {
	case outcome == confine.OutOfMemory:
		return memoryLimitMessage
	case outcome == confine.OutOfTime:
		return fmt.Sprintf(timeLimitFormat, text.Duration(check.TimeLimit))
	case errors.Is(err, errOutputLimit):
		return outputLimitMessage
	default:
		return ""
	}
}

// render takes the same steps from a chart to its objects as Helm does.
func (c *renderChild) render(check renderCheck) error {
	loaded, err := check.Chart.load()
	if err != nil {
		return err
	}
	var values jsonObject
	if err := json.Unmarshal(check.Values, &values); err != nil {
		return err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return err
	}
	// A schema may refer to the network, which this process must not reach.
	const skipSchema = true
	renderValues, err := util.ToRenderValuesWithSchemaValidation(
		loaded, values, check.Release, &check.Capabilities, skipSchema,
	)
	if err != nil {
		return err
	}

	addMarkers(loaded)
	files, err := engine.RenderWithClientProvider(loaded, renderValues, c)
	if err != nil {
		return err
	}
	totalSize, largestFile := measure(files)
	if totalSize > maxRenderOutput {
		c.trackFile(enterMarker, largestFile) // The error then names that file.
		return errOutputLimit
	}

	// Helm parses every file but the notes as YAML, which can exceed a limit too.
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	_, _, err = releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	return err
}

func measure(files map[string]string) (totalSize int, largestFile string) {
	for name, content := range files {
		totalSize += len(content)
		if len(content) > len(files[largestFile]) {
			largestFile = name
		}
	}
	return totalSize, largestFile
}

// addMarkers replaces the files rather than changing them, since a dependency with two aliases shares its files.
func addMarkers(c *chart.Chart) {
	const markerFormat = `{{ if lookup %q %q "" "" }}{{ end }}`

	var marked []*common.File
	for _, file := range c.Templates {
		name := path.Join(c.ChartFullPath(), file.Name)
		enter := fmt.Appendf(nil, markerFormat, enterMarker, name)
		// The line break keeps a brace at the end of the file from joining those of the marker.
		leave := fmt.Appendf(nil, "\n"+markerFormat, leaveMarker, name)
		marked = append(marked, &common.File{Name: file.Name, Data: slices.Concat(enter, file.Data, leave)})
	}
	c.Templates = marked

	for _, dependency := range c.Dependencies() {
		addMarkers(dependency)
	}
}

// trackFile reports the current file to the parent at once, since a crash would leave no time for that.
func (c *renderChild) trackFile(marker, file string) {
	c.mutex.Lock()
	if marker == enterMarker {
		c.fileStack = append(c.fileStack, file)
	} else if len(c.fileStack) > 0 {
		c.fileStack = c.fileStack[:len(c.fileStack)-1]
	}
	c.mutex.Unlock()

	c.send(childMessage{})
}

// GetClientFor implements engine.ClientProvider, through which Helm serves a template's lookup. It reports every kind
// as namespaced, since the parent finds out the truth in any case.
func (c *renderChild) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return lookupProxy{child: c, request: lookupRequest{APIVersion: apiVersion, Kind: kind}}, true, nil
}

// lookupProxy forwards a lookup to the parent. It implements only the three methods that Helm's lookup calls.
type lookupProxy struct {
	dynamic.NamespaceableResourceInterface
	child   *renderChild
	request lookupRequest
}

func (p lookupProxy) Namespace(name string) dynamic.ResourceInterface {
	p.request.Namespace = name
	return p
}

func (p lookupProxy) Get(
	_ context.Context, name string, _ metav1.GetOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	p.request.Name = name
	object, err := p.child.lookup(p.request)
	return &unstructured.Unstructured{Object: object}, err
}

func (p lookupProxy) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	object, err := p.child.lookup(p.request)
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetUnstructuredContent(object)
	return list, nil
}

func (c *renderChild) lookup(request lookupRequest) (jsonObject, error) {
	notFound := apierrors.NewNotFound(schema.GroupResource{}, request.Name)
	if request.APIVersion == enterMarker || request.APIVersion == leaveMarker {
		c.trackFile(request.APIVersion, request.Kind)
		return nil, notFound
	}

	c.send(childMessage{Lookup: &request})
	response := <-c.lookupResponses
	if response.Error != "" {
		return nil, errors.New(response.Error)
	}

	// Unlike encoding/json, this keeps integers as integers, as a real lookup does.
	var object jsonObject
	if err := kubejson.Unmarshal(response.Object, &object); err != nil {
		return nil, err
	}
	if len(object) == 0 {
		return nil, notFound
	}
	return object, nil
}
