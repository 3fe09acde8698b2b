package exporter

import (
	"context"
	"errors"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
)

// Cycle is what one turn of the loop found.
type Cycle struct {
	Began time.Time
	// Slept is the time since the cycle before began.
	Slept time.Duration
	// Wakeup has the causes of the cycle. It is empty if only the plan called for it.
	Wakeup  notification.Wakeup
	Cluster kube.ViewState

	// Report is nil unless the kubelet has said enough to publish. Incomplete then tells what is missing.
	Report     *node.Report
	Incomplete *ledger.Incomplete
	// Findings are the faults that have lasted long enough to publish them.
	Findings []health.Finding
	ScanTook time.Duration
	// CallErr is set if this cycle's call to the kubelet failed. KubeletErr stays set in later cycles, until a call
	// works.
	CallErr, KubeletErr error
	// AwaitsCall tells that an event has called for a List, which has been put off.
	AwaitsCall bool
}

// Publisher keeps something outside the exporter in step with the node.
type Publisher interface {
	// Publish gets each cycle that has a report, on the loop's goroutine. It returns what it needs of later cycles.
	Publish(context.Context, *Cycle) (Due, error)
}

// Due is when a publisher needs another cycle. A zero time stands for never.
type Due struct {
	CycleAt time.Time
	// ListAt is for a cycle that asks the kubelet.
	ListAt time.Time
}

// ErrTryAgain is a publisher's answer where nothing has failed, and the next cycle will finish its work.
var ErrTryAgain = errors.New("the next cycle is to try again")

// Stage is the half of a cycle that failed.
type Stage string

// The stages. Publish covers everything that needs the API server.
const (
	Scan    Stage = "scan"
	Publish Stage = "publish"
)

// Outcome is how a cycle ended. A cycle neither works nor fails while the kubelet starts, or if its event changed
// nothing.
type Outcome struct {
	*Cycle
	// Worked tells that everything is published, as far as the exporter is allowed to.
	Worked bool
	Err    error
	Failed Stage
}

// fail adds an error, unless that is nil.
func (o *Outcome) fail(stage Stage, err error) {
	if err != nil {
		o.Worked, o.Err, o.Failed = false, err, stage
	}
}

// Observer is told of each cycle, on the loop's goroutine. It must not block.
type Observer interface {
	Observe(Outcome)
}
