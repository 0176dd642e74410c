package protocol

// Task queues. Activities that change a host, Hetzner or Kubernetes have a queue of their own. A read-only command can
// therefore serve workflows and answer queries without carrying on an unfinished run.
const (
	MainQueue    = "slipway"
	ChangesQueue = "slipway-changes"
)

// ClusterQueue returns the queue that replaces ChangesQueue for one type of workflow of one cluster.
//
// It is used on the embedded Temporal, where CLI commands carry out the changes themselves. Each command must carry out
// only the changes that it was started for, and none of another cluster.
func ClusterQueue(workflowType, cluster string) string {
	switch workflowType {
	case RunWorkflow, ServerWorkflow, ConvergeWorkflow:
		return RunQueue(cluster)
	case FleetWorkflow:
		// A fleet starts runs, which no CLI command should do as a side effect.
		return ScheduleQueue
	default:
		return MaintenanceQueue(cluster)
	}
}

// RunQueue returns the queue for the changes of a cluster's runs. See ClusterQueue.
func RunQueue(cluster string) string {
	return "slipway-runs/" + cluster
}

// MaintenanceQueue returns the queue for a cluster's other changes: repairs, publication and events. See ClusterQueue.
func MaintenanceQueue(cluster string) string {
	return "slipway-upkeep/" + cluster
}

// DeclinedFailure is the type of the failure with which a CLI command gives back an activity that is not its own.
const DeclinedFailure = "Declined"
