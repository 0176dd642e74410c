package dag

import "time"

const (
	// headStartPerServer is about how long a worker is busy with connecting to one server.
	headStartPerServer = 15 * time.Millisecond
	maxHeadStart       = 300 * time.Millisecond
)

// HeadStart returns how long to delay the servers that wait for a barrier, given how many of them there are.
// The servers that wait for nothing are on the critical path, and their first steps would be held up by about this
// much if all servers connected at once.
func HeadStart(waiting int) time.Duration {
	return min(time.Duration(waiting)*headStartPerServer, maxHeadStart)
}
