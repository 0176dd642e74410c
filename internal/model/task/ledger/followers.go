package ledger

import (
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/op"
)

// BatchedTask is an install that may come straight after an attempt that succeeds, without the workflow being asked again.
// It is on the books before it can start, and whoever reads that attempt's end also finds out what became of it.
type BatchedTask struct {
	Task    string        `json:"task"`
	Profile string        `json:"profile"`
	Content digest.Digest `json:"content"`
	Origin  Origin        `json:"origin"`
	// Facts are those that it will read, and Repeat is its entry's.
	Facts  facts.Snapshot `json:"facts,omitempty"`
	Repeat bool           `json:"repeat,omitempty"`
	// Number and Nonce make its attempt's ID.
	Number int    `json:"number"`
	Nonce  string `json:"nonce"`
}

// AttemptID is that of the follower's attempt.
func (f BatchedTask) AttemptID() string { return attemptID(f.Task, f.Number, f.Nonce) }

func attemptID(task string, number int, nonce string) string {
	return fmt.Sprintf("%s/%d-%s", task, number, nonce)
}

// NewBatchedTask reserves an ID that no other attempt will have, whether or not this one ever starts.
func (l *Ledger) NewBatchedTask(task, profile string, content digest.Digest, nonce string) BatchedTask {
	entry := l.Entry(task)
	return BatchedTask{Task: task, Profile: profile, Content: content, Origin: entry.Origin, Number: entry.Last.Number + 1, Nonce: fmt.Sprintf("%sx%d", nonce, l.LastSeq())}
}

// BatchedResult is what became of a follower: it has succeeded or, if it is the last, it may be open.
type BatchedResult struct {
	// Task and Attempt are for people who read the history.
	Task      string        `json:"task"`
	AttemptID string        `json:"attempt"`
	Duration  time.Duration `json:"took"`
	Outputs   digest.Digest `json:"outputs,omitempty"`
	// Open is true if it is slow, has failed or cannot be seen. Seen is true if it is known to have started.
	Open       bool `json:"open,omitempty"`
	SeenOnHost bool `json:"seen,omitempty"`
}

// follow records the sequels, the first of which began at the cause's time. An open one takes over the followers that are left.
func (l *Ledger) follow(followers []BatchedTask, sequels []BatchedResult, cause Cause) {
	for i, sequel := range sequels {
		follower := followers[i]
		if l.Find(follower.Task) == nil {
			l.Entries = append(l.Entries, pending(follower.Task))
			l.Find(follower.Task).Origin, l.Find(follower.Task).Dropped = follower.Origin, true
		}
		attempt := Attempt{Operation: op.Install, Version: Version{Content: follower.Content, Facts: follower.Facts}}
		l.StartAttempt(follower.Task, follower.Profile, attempt, follower.Nonce, cause)
		last := &l.Find(follower.Task).Last
		last.ID, cause.Time = follower.AttemptID(), cause.Time.Add(sequel.Duration)
		if sequel.Open {
			last.SeenOnHost, last.Batch = sequel.SeenOnHost, followers[i+1:]
			return
		}
		l.EndAttempt(follower.Task, Outcome{Kind: Exited, Outputs: sequel.Outputs}, cause)
	}
}
