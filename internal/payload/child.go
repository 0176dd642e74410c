package payload

import (
	"encoding/gob"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/fileio"
	"github.com/slipway/slipway/internal/taskdir"
	"github.com/slipway/slipway/internal/text"
)

// childName, in place of the program's name, makes the program render templates for its parent.
const childName = "slipway-templates"

const (
	maxMemory = 512 << 20
	// maxAddressSpace is for one allocation that is so large that the child would not live to see it.
	maxAddressSpace = 2 << 30
	watchInterval   = 10 * time.Millisecond
)

//nolint:gochecknoinits // Any program that can render must also be able to be the child, and this comes before its main.
func init() {
	if len(os.Args) == 1 && os.Args[0] == childName {
		serveParent()
	}
}

// child is the process that runs templates. Go can neither stop a goroutine nor recover from a lack of memory.
type child struct {
	// mutex guards the rest.
	mutex   sync.Mutex
	replies *gob.Encoder
	at      document.Position
}

// serveParent does not return. It ends the process as soon as the parent has gone, also in the middle of a template.
func serveParent() {
	debug.SetMemoryLimit(maxMemory / 2)
	limitAddressSpace()
	c := &child{replies: gob.NewEncoder(os.Stdout)}
	requests := gob.NewDecoder(os.Stdin)
	for {
		var r request
		if requests.Decode(&r) != nil {
			os.Exit(0)
		}
		go c.watch(r)
	}
}

// watch has the templates rendered, and ends the process if they pass a limit.
func (c *child) watch(r request) {
	start := processorTime()
	done := make(chan []result)
	go func() { done <- c.render(r) }()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case results := <-done:
			_ = c.replies.Encode(reply{Results: results}) // It fails only if the parent has gone.
			return
		case <-ticker.C:
		}
		if memoryInUse() > maxMemory {
			c.abort(tooMuchMemory, false)
		}
		if processorTime()-start > r.TimeLimit {
			c.abort(fmt.Sprintf("the template was stopped here after %s of processor time; look for a loop that does not end",
				text.Duration(r.TimeLimit)), true)
		}
	}
}

const tooMuchMemory = "the template was stopped here at the limit of 512 MiB of memory; look for a value that grows without end"

func (c *child) abort(message string, timedOut bool) {
	c.mutex.Lock()
	_ = c.replies.Encode(reply{Runaway: &Fault{Position: c.at, Message: message}, TimedOut: timedOut}) // As above.
	os.Exit(1)
}

func (c *child) render(r request) []result {
	reached := func(at document.Position) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.at = at
		if r.Trace {
			_ = c.replies.Encode(reply{At: new(at)}) // As above.
		}
	}
	facts, room := r.facts(), taskdir.MaxUnpacked
	results := make([]result, len(r.Templates))
	for i, file := range r.Templates {
		reached(startOf(r.Folder, file.Name))
		results[i].Content, results[i].Fault = execute(r.Folder, file, facts, room, reached)
		room -= len(results[i].Content)
	}
	return results
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}

// limitAddressSpace works only on Linux. Elsewhere, or under a lower limit already, watch has to do alone.
func limitAddressSpace() {
	status, err := fileio.ReadRegular("/proc/self/statm", 1<<10)
	if err != nil {
		return
	}
	var pages uint64
	if _, err := fmt.Sscan(string(status), &pages); err != nil {
		return
	}
	limit := pages*uint64(os.Getpagesize()) + maxAddressSpace
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit})
}
