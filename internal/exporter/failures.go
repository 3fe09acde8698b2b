package exporter

import (
	"log/slog"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
)

// One outage shows as several errors in a row, such as a reset, a refusal and a missing socket.
// So another cause is logged only when the first is this old.
const newCauseAfter = 30 * time.Second

// failures logs the cause of an outage once, and its end once.
type failures struct {
	log      *slog.Logger
	outage   backoff.Outage
	stage    Stage
	cause    string
	loggedAt time.Time
}

// fail returns how long to wait before the next attempt.
func (f *failures) fail(stage Stage, err error) time.Duration {
	if stage != f.stage || time.Since(f.loggedAt) > newCauseAfter && !logging.SameCause(err.Error(), f.cause) {
		f.log.Error("cannot keep the object up to date", "cause", err)
		f.stage, f.cause, f.loggedAt = stage, err.Error(), time.Now()
	}
	return f.outage.Fail()
}

func (f *failures) succeed() {
	if f.stage != "" {
		f.log.Info("recovered", "after", f.outage.Length().Round(time.Millisecond))
	}
	f.stage = ""
	f.outage.End()
}
