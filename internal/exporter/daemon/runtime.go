package daemon

import "runtime"

// TuneRuntime fits the Go runtime to a process that does one small thing at a time. The environment overrides it.
func TuneRuntime(getenv func(string) string) {
	// The runtime keeps caches for each processor, and a node may have hundreds.
	if getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	// Nothing reads the heap profile, whose table would grow with every new stack.
	runtime.MemProfileRate = 0
}
