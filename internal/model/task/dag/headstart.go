package dag

import "time"

// HeadStart is how long the servers that wait for no other get a worker to themselves, before those that do wait are woken.
// All connecting at once would hold up the first steps of the critical path, by about this much.
func HeadStart(waiting int) time.Duration {
	return min(time.Duration(waiting)*15*time.Millisecond, 300*time.Millisecond)
}
