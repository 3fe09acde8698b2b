package backoff

import (
	"time"

	"golang.org/x/time/rate"
)

// WhenAllowed returns the first moment, from now on, at which a limiter holds enough tokens.
func WhenAllowed(limiter *rate.Limiter, now time.Time, tokens int) time.Time {
	missing := float64(tokens) - limiter.TokensAt(now)
	if missing <= 0 || limiter.Limit() == rate.Inf {
		return now
	}
	// The microsecond covers rounding.
	return now.Add(time.Duration(missing/float64(limiter.Limit())*float64(time.Second)) + time.Microsecond)
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earliest takes a zero time as never.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if earliest.IsZero() || !t.IsZero() && t.Before(earliest) {
			earliest = t
		}
	}
	return earliest
}
