// Package protocol is everything that passes through Temporal: the names of workflows, messages
// and activities, and their payloads. All of it is a stored format: add, but never rename.
package protocol

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
)

// Task queues. Activities that reach out to change something have their own, so that a
// command that only looks can serve workflows without setting an unfinished run going.
const (
	MainQueue    = "slipway"
	ChangesQueue = "slipway-changes"
)

// Workflow types.
const (
	RunWorkflow       = "Run"
	ClusterWorkflow   = "Cluster"
	ServerWorkflow    = "Server"
	BlobWorkflow      = "Blob"
	LogsWorkflow      = "Logs"
	InspectWorkflow   = "Inspect"
	PlanWorkflow      = "Preview"
	WorkerKeyWorkflow = "WorkerKey"
)

// StatusQuery is answered by Run, Cluster and Server, each with its whole state.
const StatusQuery = "status"

// Signals and updates between Slipway's own parts.
const (
	ReportSignal    = "report"
	AssignSignal    = "assign"
	RunUpdateSignal = "news"
	KeepBlobSignal  = "keep"
	RetireSignal    = "retire"
	AdmitUpdate     = "admit"
	RecordUpdate    = "record"
	ReadUpdate      = "read"
	CompareUpdate   = "compare"
	FetchUpdate     = "fetch"
)

// Search attributes, all of type Keyword.
const (
	ClusterAttribute = "SlipwayCluster"
	ServerAttribute  = "SlipwayServer"
	StateAttribute   = "SlipwayState"
)

// SearchAttributes lists what a namespace must have registered.
func SearchAttributes() []string { return []string{ClusterAttribute, ServerAttribute, StateAttribute} }

// ClusterID is the ID of a cluster's workflow.
func ClusterID(cluster string) string { return "cluster/" + cluster }

// ServerID is the ID of a server's workflow.
func ServerID(cluster, server string) string { return "server/" + cluster + "/" + server }

// RunID is the workflow ID that the CLI gives a run.
func RunID(cluster string, number int) string { return fmt.Sprintf("run/%s/%d", cluster, number) }

// RunNumber returns the number in an ID made by RunID, or 0.
func RunNumber(cluster, workflowID string) int {
	suffix, found := strings.CutPrefix(workflowID, "run/"+cluster+"/")
	number, err := strconv.ParseInt(suffix, 10, 32)
	if found && err == nil {
		return int(number)
	}
	return 0
}

// BlobID is the ID of the workflow that holds one chunk of a value.
func BlobID(cluster string, content digest.Digest, chunk int) string {
	return fmt.Sprintf("blob/%s/%s/%d", cluster, content, chunk)
}
