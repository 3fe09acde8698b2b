package bench

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const mebibyte = 1 << 20

// usage is what a process has used so far. Memory is in MiB, and includes the pages of its binary.
type usage struct {
	rss, peakRSS float64
	cpu          time.Duration
	descriptors  int
}

func (r *rig) usageOf(pid int) usage {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	r.must(err)
	field := func(name string) float64 {
		match := regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(status)
		if match == nil {
			r.Fatalf("process %d has ended", pid)
		}
		kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
		r.must(err)
		return kibibytes / 1024
	}
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	r.must(err)
	// This is the clock that clock_getcpuclockid(3) returns. /proc counts only in steps of 10 ms.
	var cpu unix.Timespec
	r.must(unix.ClockGettime(int32(^pid<<3|2), &cpu))
	return usage{field("VmRSS"), field("VmHWM"), time.Duration(cpu.Nano()), len(descriptors)}
}

// podUsage has a zero relay for an exporter without one.
type podUsage struct{ daemon, relay usage }

func (r *rig) podUsage(process running) podUsage {
	pod := podUsage{daemon: r.usageOf(process.PID())}
	if process.relay != nil {
		pod.relay = r.usageOf(process.relay.PID())
	}
	return pod
}

func (p podUsage) cpu() time.Duration { return p.daemon.cpu + p.relay.cpu }
