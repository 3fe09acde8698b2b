package daemon

import (
	"runtime"
	"runtime/debug"
)

// gcPercent is under the default since, with so small a live heap, the room left for garbage sets the peak.
const gcPercent = 60

// TuneRuntime fits the Go runtime to a process that does one small thing at a time. The environment overrides it.
func TuneRuntime(getenv func(string) string) {
	// The runtime keeps caches for each processor, and a node may have hundreds.
	if getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// Nothing reads the heap profile, whose table would grow with every new stack.
	runtime.MemProfileRate = 0
}
