package protocol

// On the embedded Temporal, commands carry out changes themselves, and each must carry out only its own.
// So there, what would go to ChangesQueue goes to one of two queues of its cluster.

// RunQueue has the changes of a cluster's runs.
func RunQueue(cluster string) string { return "slipway-runs/" + cluster }

// MaintenanceQueue has a cluster's other changes: repairs, publication and events.
func MaintenanceQueue(cluster string) string { return "slipway-upkeep/" + cluster }

// ClusterQueue returns the one that has the changes of a type of workflow.
func ClusterQueue(workflowType, cluster string) string {
	switch workflowType {
	case RunWorkflow, ServerWorkflow, ConvergeWorkflow:
		return RunQueue(cluster)
	case FleetWorkflow:
		// It starts runs, which no command should do in passing.
		return ScheduleQueue
	}
	return MaintenanceQueue(cluster)
}

// DeclinedFailure is the type of the failure with which a command gives back an activity that is not its own.
const DeclinedFailure = "Declined"
