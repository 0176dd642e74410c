package ledger

import (
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/op"
)

// BatchedTask is an install that an activity may start right after a successful attempt, without returning to the
// workflow first. It is in the ledger before it can start, so whoever reads the end of that attempt also finds out
// what became of it.
type BatchedTask struct {
	Task    string        `json:"task"`
	Profile string        `json:"profile"`
	Content digest.Digest `json:"content"`
	Origin  Origin        `json:"origin"`
	// Facts are those that the task will read.
	Facts facts.Snapshot `json:"facts,omitempty"`
	// Repeat is true if the install must run even where the host has the task's completion marker.
	Repeat bool `json:"repeat,omitempty"`
	// Number and Nonce are the parts of its attempt's ID.
	Number int    `json:"number"`
	Nonce  string `json:"nonce"`
}

// AttemptID returns the ID of the task's attempt.
func (b BatchedTask) AttemptID() string { return attemptID(b.Task, b.Number, b.Nonce) }

// NewBatchedTask reserves an attempt ID that no other attempt will have, whether or not this one ever starts.
//
// A batched task that does not start uses up no number, but its lock on the host may have been closed. The nonce
// therefore gets the sequence number of the last event, which differs for any later attempt.
func (l *Ledger) NewBatchedTask(task, profile string, content digest.Digest, nonce string) BatchedTask {
	entry := l.Entry(task)
	return BatchedTask{
		Task:    task,
		Profile: profile,
		Content: content,
		Origin:  entry.Origin,
		Number:  entry.Last.Number + 1,
		Nonce:   fmt.Sprintf("%sx%d", nonce, l.LastSeq()),
	}
}

// BatchedResult is what became of a batched task. It has succeeded, unless it is the last result and is open.
type BatchedResult struct {
	// Task and AttemptID are only for people who read Temporal's history. Results are matched to tasks by position.
	Task      string        `json:"task"`
	AttemptID string        `json:"attempt"`
	Duration  time.Duration `json:"took"`
	Outputs   digest.Digest `json:"outputs,omitempty"`
	// Open is true if the attempt is slow, has failed or could not be read. An activity of its own then reads its end.
	Open bool `json:"open,omitempty"`
	// SeenOnHost is true if an open attempt is known to have started.
	SeenOnHost bool `json:"seen,omitempty"`
}

// recordBatch records each result as an attempt. The first of them started at cause.Time.
// An open attempt takes the rest of the batch with it.
func (l *Ledger) recordBatch(batch []BatchedTask, results []BatchedResult, cause Cause) {
	for i, result := range results {
		task := batch[i]
		attempt := l.startBatchedAttempt(task, cause)
		if result.Open {
			attempt.SeenOnHost = result.SeenOnHost
			attempt.Batch = batch[i+1:]
			return
		}

		cause.Time = cause.Time.Add(result.Duration)
		l.EndAttempt(task.Task, Outcome{Kind: Exited, Outputs: result.Outputs}, cause)
	}
}

func (l *Ledger) startBatchedAttempt(task BatchedTask, cause Cause) *Attempt {
	// A later run may have removed the entry of a task that has left the spec, not knowing that it had started.
	if l.Find(task.Task) == nil {
		entry := pendingEntry(task.Task)
		entry.Origin = task.Origin
		entry.Dropped = true
		l.Entries = append(l.Entries, entry)
	}

	install := Attempt{Operation: op.Install, Version: Version{Content: task.Content, Facts: task.Facts}}
	l.StartAttempt(task.Task, task.Profile, install, task.Nonce, cause)

	// The host knows the attempt by the reserved ID, even if the entry's numbers have moved on since.
	attempt := &l.Find(task.Task).Last
	attempt.ID = task.AttemptID()
	return attempt
}
