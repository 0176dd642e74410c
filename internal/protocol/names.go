package protocol

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
)

// Workflow types. The others are defined beside their payloads.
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

// StatusQuery asks a Run, Cluster or Server workflow for its whole state.
const StatusQuery = "status"

// Signals and updates between Slipway's own parts. Those for operators are in commands.go.
const (
	// ReportSignal carries a ServerReport to a Run workflow.
	ReportSignal = "report"

	// AssignSignal carries an Assignment to a Server workflow.
	AssignSignal = "assign"
	// RunUpdateSignal carries a RunUpdate to a Server workflow.
	RunUpdateSignal = "news"
	// RetireSignal ends a Server workflow whose state has moved to a new name.
	RetireSignal = "retire"

	// KeepBlobSignal renews the lease of a Blob workflow.
	KeepBlobSignal = "keep"

	// AdmitUpdate carries an AdmissionRequest to a Cluster workflow.
	AdmitUpdate = "admit"
	// RecordUpdate carries a cluster.Change to a Cluster workflow.
	RecordUpdate = "record"

	// ReadUpdate, CompareUpdate and FetchUpdate ask a Logs workflow to look at a host.
	ReadUpdate    = "read"
	CompareUpdate = "compare"
	FetchUpdate   = "fetch"
)

// Search attributes, all of type Keyword.
const (
	ClusterAttribute = "SlipwayCluster"
	ServerAttribute  = "SlipwayServer"
	StateAttribute   = "SlipwayState"
)

// SearchAttributes returns the search attributes that a namespace must have registered.
func SearchAttributes() []string {
	return []string{ClusterAttribute, ServerAttribute, StateAttribute}
}

// ClusterID returns the ID of a cluster's workflow.
func ClusterID(cluster string) string {
	return "cluster/" + cluster
}

// ServerID returns the ID of a server's workflow.
func ServerID(cluster, server string) string {
	return "server/" + cluster + "/" + server
}

// RunID returns the workflow ID that Slipway gives a run. Other clients may choose any ID.
func RunID(cluster string, number int) string {
	return fmt.Sprintf("run/%s/%d", cluster, number)
}

// RunNumber returns the number in a workflow ID from RunID, or 0 for any other ID.
func RunNumber(cluster, workflowID string) int {
	suffix, found := strings.CutPrefix(workflowID, "run/"+cluster+"/")
	if !found {
		return 0
	}

	number, err := strconv.ParseInt(suffix, 10, 32)
	if err != nil {
		return 0
	}
	return int(number)
}

// BlobID returns the ID of the workflow that holds one chunk of a blob.
func BlobID(cluster string, content digest.Digest, chunk int) string {
	return fmt.Sprintf("blob/%s/%s/%d", cluster, content, chunk)
}
