package spec

import "github.com/slipway/slipway/internal/base/document"

// The types in this file mirror the kubernetes section.

type kubernetesSection struct {
	kubeadmSection
	Kubeconfig     optional[kubeconfigRef]            `key:"kubeconfig"`
	Context        optional[string]                   `key:"context"`
	APIServer      optional[webURL]                   `key:"api_server"`
	Through        optional[string]                   `key:"through"`
	ConnectTimeout optional[duration]                 `key:"connect_timeout"`
	NodeLabels     named[named[optional[labelValue]]] `key:"node_labels"`
	IgnoreNodes    []optional[objectName]             `key:"ignore_nodes"`
	RequiredNodes  []optional[objectName]             `key:"required_nodes"`
	Converge       convergeSection                    `key:"converge"`
	Heal           switched[healSection]              `key:"heal"`
	deliverySection
}

type convergeSection struct {
	Namespaces []objectName               `key:"namespaces"`
	Ingress    switched[ingressSection]   `key:"ingress"`
	Services   switched[servicesSection]  `key:"services"`
	Endpoints  switched[endpointsSection] `key:"endpoints"`
	Flux       switched[objectsSection]   `key:"flux"`
	Workloads  switched[objectsSection]   `key:"workloads"`
	Stability  stabilitySection           `key:"stability"`
}

type timingSection struct {
	Timeout optional[duration] `key:"timeout"`
	Poll    optional[duration] `key:"poll"`
}

type probeSection struct {
	Statuses       optional[[]httpStatus] `key:"statuses"`
	RequestTimeout optional[duration]     `key:"request_timeout"`
	Via            optional[viaAddress]   `key:"via"`
	Insecure       optional[bool]         `key:"insecure"`
	CA             optional[localPath]    `key:"ca"`
	Tunnel         optional[bool]         `key:"tunnel"`
}

func (p probeSection) over(inherited probeSection) probeSection {
	// These two are one choice, of whom to trust.
	if p.Insecure.V || p.CA.IsSet() {
		inherited.Insecure, inherited.CA = optional[bool]{}, optional[localPath]{}
	}
	return probeSection{
		Statuses:       p.Statuses.Over(inherited.Statuses),
		RequestTimeout: p.RequestTimeout.Over(inherited.RequestTimeout),
		Via:            p.Via.Over(inherited.Via),
		Insecure:       p.Insecure.Over(inherited.Insecure),
		CA:             p.CA.Over(inherited.CA),
		Tunnel:         p.Tunnel.Over(inherited.Tunnel),
	}
}

type ingressSection struct {
	timingSection
	probeSection
	IgnoreHosts []hostPattern `key:"ignore_hosts"`
}

type servicesSection struct {
	timingSection
	probeSection
	Checks []optional[checkSection] `key:"checks"`
}

type checkSection struct {
	Name optional[identifier] `key:"name"`
	URL  optional[webURL]     `key:"url"`
	probeSection
	Headers       named[headerValue] `key:"headers"`
	Body          optional[string]   `key:"body"`
	ExpectHeaders named[headerText]  `key:"expect_headers"`
}

type endpointsSection struct {
	timingSection
	Required []serviceName `key:"required"`
}

type objectsSection struct {
	timingSection
	Ignore           []optional[string] `key:"ignore"`
	IgnoreNamespaces []namePattern      `key:"ignore_namespaces"`
}

type stabilitySection struct {
	objectsSection
	Window optional[duration] `key:"window"`
}

type healSection struct {
	Enabled    optional[bool]              `key:"enabled"`
	Cooldown   optional[duration]          `key:"cooldown"`
	MaxActions optional[healCount]         `key:"max_actions"`
	Grace      optional[duration]          `key:"grace"`
	Critical   []optional[criticalSection] `key:"critical"`
}

type criticalSection struct {
	Workload optional[workloadName] `key:"workload"`
	Replicas optional[replicaCount] `key:"replicas"`
}

// switched is a section that is on if its key is there, even with nothing after it. A written null is off, as in an overlay.
type switched[T any] struct {
	V  T
	On bool
}

func (s *switched[T]) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Scalar && !node.IsNull() {
		problems.Add(node.At, "%s is on when its key is present; write %[1]s: {} for its defaults, or remove it", key)
		return false
	}
	s.On = !node.IsNull() || node.Text == ""
	return document.Decode(node, key, &s.V, problems)
}

func (switched[T]) Schema() document.Schema { return document.SchemaOf[T]() }

type kubeconfigRef struct {
	secret secretRef
	output outputRef
}

func (r *kubeconfigRef) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	switch referenceKind(node) {
	case "env", "file", "sops":
		return document.Decode(node, key, &r.secret, problems)
	case "output":
		document.Decode(node, key, &r.output, problems)
		if r.output.Output.IsSet() {
			return r.output.Output.Valid
		}
	}
	problems.Add(node.At, "%s must be a reference: {file: PATH}, {env: NAME}, {sops: PATH} or {output: TASK.NAME}", key)
	return false
}

func (kubeconfigRef) Schema() document.Schema {
	return document.Schema{AnyOf: []document.Schema{document.SchemaOf[secretRef](), document.SchemaOf[outputRef]()}}
}

// headerValue is text or a secret.
type headerValue struct {
	text   headerText
	secret secretRef
}

func (v *headerValue) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	if node.Kind == document.Mapping {
		return document.Decode(node, key, &v.secret, problems)
	}
	return document.Decode(node, key, &v.text, problems)
}

func (headerValue) Schema() document.Schema { return nameOr[secretRef]() }
