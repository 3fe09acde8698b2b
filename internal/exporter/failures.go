package exporter

import (
	"log/slog"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
)

// One outage shows as several errors in a row, such as a reset, a refusal and a missing socket.
// So another cause is logged only when the first is this old.
const newCauseAfter = 30 * time.Second

// failures logs the cause of an outage once, and its end once.
type failures struct {
	log             *slog.Logger
	stage           Stage
	cause           string
	began, loggedAt time.Time
}

func (f *failures) note(outcome Outcome, cluster kube.ViewState) {
	// A write can succeed while a watch is still down from the same outage. That is no recovery yet.
	awaitsWatch := f.stage == Publish && cluster.IsStale()
	switch err := outcome.Err; {
	case outcome.Worked && f.stage != "" && !awaitsWatch:
		f.log.Info("recovered", "after", f.length().Round(time.Millisecond))
		f.stage = ""
	case err == nil:
	case outcome.Failed != f.stage || time.Since(f.loggedAt) > newCauseAfter && !logging.SameCause(err.Error(), f.cause):
		f.log.Error("cannot keep the object up to date", "cause", err)
		if f.stage == "" {
			f.began = time.Now()
		}
		f.stage, f.cause, f.loggedAt = outcome.Failed, err.Error(), time.Now()
	}
}

func (f *failures) length() time.Duration {
	return time.Since(f.began)
}
