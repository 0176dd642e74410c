package ledger

import (
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Follower is an install that may come straight after an attempt that succeeds, without the workflow being asked again.
// It is on the books before it can start, and whoever reads that attempt's end also finds out what became of it.
type Follower struct {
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

// ID is that of the follower's attempt.
func (f Follower) ID() string { return attemptID(f.Task, f.Number, f.Nonce) }

func attemptID(task string, number int, nonce string) string {
	return fmt.Sprintf("%s/%d-%s", task, number, nonce)
}

// NewFollower reserves an ID that no other attempt will have, whether or not this one ever starts.
func (l *Ledger) NewFollower(task, profile string, content digest.Digest, nonce string) Follower {
	entry := l.Entry(task)
	return Follower{Task: task, Profile: profile, Content: content, Origin: entry.Origin, Number: entry.Last.Number + 1, Nonce: fmt.Sprintf("%sx%d", nonce, l.LastSeq())}
}

// Sequel is what became of a follower: it has succeeded or, if it is the last, it may be open.
type Sequel struct {
	// Task and Attempt are for people who read the history.
	Task    string        `json:"task"`
	Attempt string        `json:"attempt"`
	Took    time.Duration `json:"took"`
	Outputs digest.Digest `json:"outputs,omitempty"`
	// Open is true if it is slow, has failed or cannot be seen. Seen is true if it is known to have started.
	Open bool `json:"open,omitempty"`
	Seen bool `json:"seen,omitempty"`
}

// follow records the sequels, the first of which began at the cause's time. An open one takes over the followers that are left.
func (l *Ledger) follow(followers []Follower, sequels []Sequel, cause Cause) {
	for i, sequel := range sequels {
		follower := followers[i]
		if l.Find(follower.Task) == nil {
			l.Entries = append(l.Entries, pending(follower.Task))
			l.Find(follower.Task).Origin, l.Find(follower.Task).Dropped = follower.Origin, true
		}
		attempt := Attempt{Operation: op.Install, Version: Version{Content: follower.Content, Facts: follower.Facts}}
		l.Start(follower.Task, follower.Profile, attempt, follower.Nonce, cause)
		last := &l.Find(follower.Task).Last
		if last.ID, cause.Time = follower.ID(), cause.Time.Add(sequel.Took); sequel.Open {
			last.SeenOnHost, last.Followers = sequel.Seen, followers[i+1:]
			return
		}
		l.End(follower.Task, Outcome{Kind: Exited, Outputs: sequel.Outputs}, cause)
	}
}
