package exporter

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// Someone's edits are undone at once. Only a fight with another exporter uses up the burst.
	restoreBurst = 10
	restoreEvery = 5 * time.Second
	// rivalAfter overwrites, each within rivalMemory of the last, are the work of another exporter.
	// The others write once a minute by default.
	rivalAfter  = 3
	rivalMemory = 2 * time.Minute
)

// rival paces the restoring of an object that someone else has changed.
type rival struct {
	restores *rate.Limiter
	streak   int
	last     time.Time
}

func newRival() *rival {
	return &rival{restores: rate.NewLimiter(rate.Every(restoreEvery), restoreBurst)}
}

// restoreAt returns when the object may be restored. If that is now, the restoring is counted.
func (r *rival) restoreAt(now time.Time) time.Time {
	if !r.restores.AllowN(now, 1) {
		return whenAllowed(r.restores, now, 1)
	}
	if now.Sub(r.last) > rivalMemory {
		r.streak = 0
	}
	r.streak, r.last = r.streak+1, now
	return now
}

func (r *rival) isActive(now time.Time) bool {
	return r.streak >= rivalAfter && now.Sub(r.last) <= rivalMemory
}
