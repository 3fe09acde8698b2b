package backoff

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// restoreBurst is how many overwrites are undone at once. Only another program that keeps writing uses them up.
	restoreBurst = 10
	restoreEvery = 5 * time.Second
	// rivalAfter overwrites, each within rivalMemory of the last, are the work of another program.
	// Other exporters write once a minute by default.
	rivalAfter  = 3
	rivalMemory = 2 * time.Minute
)

// Rival spaces out the restoring of something that another writer keeps changing.
type Rival struct {
	restores *rate.Limiter
	streak   int
	last     time.Time
}

// NewRival returns a Rival that has seen no overwrite.
func NewRival() *Rival {
	return &Rival{restores: rate.NewLimiter(rate.Every(restoreEvery), restoreBurst)}
}

// RestoreAt returns when the next restore may be made.
func (r *Rival) RestoreAt(now time.Time) time.Time {
	return WhenAllowed(r.restores, now)
}

// Restored counts a restore.
func (r *Rival) Restored(now time.Time) {
	r.restores.ReserveN(now, 1)
	if now.Sub(r.last) > rivalMemory {
		r.streak = 0
	}
	r.streak, r.last = r.streak+1, now
}

// IsActive tells whether the overwrites are too regular to be a person's.
func (r *Rival) IsActive(now time.Time) bool {
	return r.streak >= rivalAfter && now.Sub(r.last) <= rivalMemory
}
