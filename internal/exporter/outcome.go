package exporter

import (
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// Stage is the half of a cycle that failed.
type Stage string

// The stages. Publish covers everything that needs the API server.
const (
	Scan    Stage = "scan"
	Publish Stage = "publish"
)

// Operation is the verb of a write.
type Operation string

// The operations.
const (
	Create Operation = "create"
	Update Operation = "update"
)

// Outcome is what one cycle did. It worked if it has a Report and no Err.
type Outcome struct {
	Reason nrtupdater.Reason
	// Slept is the time since the cycle before began.
	Slept time.Duration

	// Report is nil unless the kubelet has said enough to publish. Incomplete then tells what is missing.
	Report      *accounting.Report
	Fingerprint consumer.Fingerprint
	Incomplete  *ledger.Incomplete
	ScanTook    time.Duration

	// Wrote is empty if nothing was written.
	Wrote     Operation
	WriteTook time.Duration
	// Latency is the time from the first cause to the end of the write.
	Latency time.Duration

	Err    error
	Failed Stage
}

// failed adds an error, unless that is nil.
func (o Outcome) failed(stage Stage, err error) Outcome {
	if err != nil {
		o.Err, o.Failed = err, stage
	}
	return o
}

// Worked tells whether the cycle left the stored object right, as far as the exporter is allowed to.
func (o Outcome) Worked() bool {
	return o.Report != nil && o.Err == nil
}

// Observer is told of each cycle, on the loop's goroutine. It must not block.
type Observer interface {
	Observe(Outcome)
}
