package timerslack

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// slack is far below the shortest wait in the code. Events are no timers, so it delays none.
const slack = time.Millisecond

// Widen sets the slack of every thread, and so of those that they start.
//
// While any goroutine runs, the Go runtime's monitor thread wakes every 20 µs. In a process that works for a
// millisecond at a time, that is a tenth of its CPU and most of its wake-ups.
func Widen() {
	// A build with cgo refuses this, and only goes without the saving.
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0)
}
