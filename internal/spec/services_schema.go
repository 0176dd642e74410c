package spec

import (
	"github.com/slipway/slipway/internal/base/document"
)

// The types in this file mirror the dns and services sections.

type zoneSection struct {
	Provider optional[zoneProvider] `key:"provider"`
	Token    optional[secretRef]    `key:"token"`
	Server   optional[nameServer]   `key:"server"`
	TSIG     optional[tsigSection]  `key:"tsig"`
}

type tsigSection struct {
	Name      optional[domainName]    `key:"name"`
	Algorithm optional[tsigAlgorithm] `key:"algorithm"`
	Secret    optional[secretRef]     `key:"secret"`
}

type serviceSection struct {
	Instances        optional[instancesSection] `key:"instances"`
	Port             optional[port]             `key:"port"`
	Protocol         optional[serviceProtocol]  `key:"protocol"`
	Health           healthSection              `key:"health"`
	HeartbeatTimeout optional[durationOrZero]   `key:"heartbeat_timeout"`
	Drain            optional[durationOrZero]   `key:"drain"`
	PublishAddress   optional[publicAddresses]  `key:"publish_address"`
	Balancer         optional[balancerSection]  `key:"load_balancer"`
	DNS              optional[recordSection]    `key:"dns"`
	RenamedFrom      optional[identifier]       `key:"renamed_from"`
	Protect          optional[bool]             `key:"protect"`
}

type instancesSection struct {
	Servers optional[[]instanceUse] `key:"servers"`
	Pool    optional[string]        `key:"pool"`
	Role    optional[role]          `key:"role"`
	Labels  named[labelValue]       `key:"labels"`
	IP      optional[addressKind]   `key:"ip"`
}

// instanceUse is a server's name, or that and a port of its own.
type instanceUse struct {
	Name optional[string] `key:"name"`
	Port optional[port]   `key:"port"`
}

func (u *instanceUse) DecodeNode(node *document.Node, key string, problems *document.Problems) bool {
	type fields instanceUse
	if node.Kind == document.Scalar {
		return document.Decode(node, key, &u.Name, problems)
	}
	if document.Decode(node, key, (*fields)(u), problems) && !u.Name.IsSet() {
		problems.Add(node.At, "this instance names no server; write {name: web-1, port: 8081}")
	}
	return u.Name.Valid
}

func (instanceUse) Schema() document.Schema {
	type fields instanceUse
	return nameOr[fields]()
}

type healthSection struct {
	Type     optional[healthType]     `key:"type"`
	Port     optional[port]           `key:"port"`
	Path     optional[requestPath]    `key:"path"`
	Host     optional[domainName]     `key:"host"`
	Statuses optional[[]httpStatus]   `key:"statuses"`
	Via      optional[probeRoute]     `key:"via"`
	Timeout  optional[duration]       `key:"timeout"`
	Wait     optional[durationOrZero] `key:"wait"`
}

type balancerSection struct {
	Provider        optional[balancerProvider]   `key:"provider"`
	Name            optional[string]             `key:"name"`
	Port            optional[port]               `key:"port"`
	Protocol        optional[serviceProtocol]    `key:"protocol"`
	BackendProtocol optional[serviceProtocol]    `key:"backend_protocol"`
	Algorithm       optional[balancerAlgorithm]  `key:"algorithm"`
	Certificate     optional[string]             `key:"certificate"`
	Type            optional[keyword]            `key:"type"`
	Location        optional[keyword]            `key:"location"`
	Token           optional[secretRef]          `key:"token"`
	Servers         optional[[]optional[string]] `key:"servers"`
	Listen          optional[listenAddress]      `key:"listen"`
	Key             optional[nginxPath]          `key:"key"`
	Nginx           optional[nginxSection]       `key:"nginx"`
}

type nginxSection struct {
	HTTPDir   optional[nginxPath] `key:"http_dir"`
	StreamDir optional[nginxPath] `key:"stream_dir"`
	MainDir   optional[nginxPath] `key:"main_dir"`
	Command   optional[[]string]  `key:"command"`
	PIDFile   optional[nginxPath] `key:"pid_file"`
}

type recordSection struct {
	Zone      optional[domainName]   `key:"zone"`
	Name      optional[string]       `key:"name"`
	TTL       optional[timeToLive]   `key:"ttl"`
	Mode      optional[recordMode]   `key:"mode"`
	Types     optional[[]recordType] `key:"types"`
	WhenEmpty optional[whenEmpty]    `key:"when_empty"`
}
