package confine

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/slipway/slipway/internal/base/fileio"
)

const (
	// maxAddressSpace is for one allocation that is so large that the child would not live to see it.
	maxAddressSpace = 2 << 30
	watchInterval   = 10 * time.Millisecond
)

// Outcome says how work under limits has ended.
type Outcome int

// The outcomes.
const (
	Finished Outcome = iota
	OutOfMemory
	OutOfTime
)

// LimitMemory prepares a child, once, for work that may use this many bytes.
func LimitMemory(maxMemory int64) {
	debug.SetMemoryLimit(maxMemory / 2)
	limitAddressSpace()
}

// Run waits until the work has finished or has passed a limit. In that case it goes on, so the child must exit.
// The time is processor time, so that a busy or suspended machine fails nothing.
func Run(maxMemory uint64, maxTime time.Duration, work func()) Outcome {
	start := processorTime()
	done := make(chan struct{})
	go func() {
		work()
		close(done)
	}()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return Finished
		case <-ticker.C:
		}
		if memoryInUse() > maxMemory {
			return OutOfMemory
		}
		if processorTime()-start > maxTime {
			return OutOfTime
		}
	}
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

// limitAddressSpace works only on Linux. Elsewhere, or under a lower limit already, Run has to do alone.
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
