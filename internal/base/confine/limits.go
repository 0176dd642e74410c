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
	// maxAddressSpace is how far the child may grow. It stops a single allocation that is so large that it would
	// exhaust the machine before Run's next check.
	maxAddressSpace = 2 << 30
	// checkInterval is how often Run checks the limits.
	checkInterval = 10 * time.Millisecond
)

// Outcome says how work under limits has ended.
type Outcome int

// The ways in which work ends.
const (
	Finished Outcome = iota
	OutOfMemory
	OutOfTime
)

// LimitMemory prepares a child for work that may use this many bytes. The child calls it once.
func LimitMemory(maxMemory int64) {
	// Garbage is collected well before the limit, so that it does not count against the work.
	debug.SetMemoryLimit(maxMemory / 2)
	limitAddressSpace()
}

// Run waits until work has finished or has exceeded a limit. In the second case work keeps running, so the child must
// exit. maxTime is CPU time, so that work does not fail because the machine is busy or suspended.
func Run(maxMemory uint64, maxTime time.Duration, work func()) Outcome {
	start := cpuTime()
	done := make(chan struct{})
	go func() {
		work()
		close(done)
	}()

	ticker := time.NewTicker(checkInterval)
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
		if cpuTime()-start > maxTime {
			return OutOfTime
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}

// limitAddressSpace works only on Linux. Elsewhere, or if the limit is lower already, only Run's checks apply.
func limitAddressSpace() {
	statm, err := fileio.ReadRegular("/proc/self/statm", 1<<10)
	if err != nil {
		return
	}
	var pagesInUse uint64
	if _, err := fmt.Sscan(string(statm), &pagesInUse); err != nil {
		return
	}
	limit := pagesInUse*uint64(os.Getpagesize()) + maxAddressSpace
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit})
}
