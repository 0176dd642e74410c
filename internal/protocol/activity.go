package protocol

// Activity defines an activity: its name, its task queue, and the types of its input and its result.
// Workflows and activities share only these definitions, and the compiler checks that they agree.
//
// A definition is a constant of one of the three types below. The type decides the queue.
// An activity that runs on two queues has two definitions with the same name.
type Activity[In, Out any] interface {
	Name() string
	Queue() string
	// signature is never called. It lets the compiler infer In and Out from a definition.
	signature(In, Out)
}

// MainActivity runs on MainQueue, which every command serves. It must not change a host or the cloud.
type MainActivity[In, Out any] string

// Name returns the activity's type in Temporal.
func (a MainActivity[In, Out]) Name() string { return string(a) }

// Queue returns the task queue that runs the activity.
func (MainActivity[In, Out]) Queue() string { return MainQueue }

func (MainActivity[In, Out]) signature(In, Out) {}

// ChangeActivity runs on ChangesQueue, which a read-only command does not serve.
// It either changes something, or is a read that lets a run or a repair go on.
type ChangeActivity[In, Out any] string

// Name returns the activity's type in Temporal.
func (a ChangeActivity[In, Out]) Name() string { return string(a) }

// Queue returns the task queue that runs the activity.
func (ChangeActivity[In, Out]) Queue() string { return ChangesQueue }

func (ChangeActivity[In, Out]) signature(In, Out) {}

// ScheduleActivity runs on ScheduleQueue, which only long-running workers serve.
type ScheduleActivity[In, Out any] string

// Name returns the activity's type in Temporal.
func (a ScheduleActivity[In, Out]) Name() string { return string(a) }

// Queue returns the task queue that runs the activity.
func (ScheduleActivity[In, Out]) Queue() string { return ScheduleQueue }

func (ScheduleActivity[In, Out]) signature(In, Out) {}

// None is the input or result of an activity that has none.
type None struct{}
