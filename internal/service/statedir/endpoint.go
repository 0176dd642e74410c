package statedir

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// Endpoint says where the embedded server listens, or where it last did.
type Endpoint struct {
	Port    int `json:"port"`
	WebPort int `json:"web_port"`
	PID     int `json:"pid"`
	// WebSecret is the first segment of every path of Temporal Web, and its only access control.
	WebSecret string `json:"web_secret,omitempty"`
	// Ready is false while the server is starting.
	Ready bool `json:"ready"`
	// OnDemand is true if the server exits when its last client does.
	OnDemand bool `json:"on_demand"`
	// StartError is why the server did not start. The command that launched the server reports it.
	StartError string `json:"fault,omitempty"`
}

// Address returns the address of Temporal's gRPC API.
func (e Endpoint) Address() string { return fmt.Sprintf("127.0.0.1:%d", e.Port) }

// WebURL returns the link to Temporal Web. It admits anyone on this machine who has it.
func (e Endpoint) WebURL() string {
	return fmt.Sprintf("http://127.0.0.1:%d/%s", e.WebPort, e.WebSecret)
}

// ReadEndpoint returns the endpoint that was last written, or the zero value.
// It describes a running server only while some process holds ServerLock.
func (d Dir) ReadEndpoint() Endpoint {
	content, err := d.read(endpointFile)
	if err != nil {
		return Endpoint{}
	}
	var endpoint Endpoint
	if err := json.Unmarshal(content, &endpoint); err != nil {
		return Endpoint{}
	}
	return endpoint
}

// WriteEndpoint records the endpoint for other processes to read.
func (d Dir) WriteEndpoint(endpoint Endpoint) error {
	content, err := json.Marshal(endpoint)
	if err != nil {
		return err
	}
	return d.write(endpointFile, content)
}

// WriteDaemonPID records the process that holds DaemonLock. That need not be the one in which Temporal runs.
func (d Dir) WriteDaemonPID(pid int) error {
	return d.write(daemonPIDFile, []byte(strconv.Itoa(pid)))
}

// DaemonPID returns the process ID of the running "slipway server" command, or 0 if there is none.
func (d Dir) DaemonPID() int {
	content, err := d.read(daemonPIDFile)
	if err != nil {
		return 0
	}
	pid, err := strconv.Atoi(string(content))
	if err != nil || !d.IsLockedExclusive(DaemonLock) {
		return 0
	}
	return pid
}
