package backoff

import (
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// WhenAllowed returns the first moment, from now on, at which a limiter holds a token.
func WhenAllowed(limiter *rate.Limiter, now time.Time) time.Time {
	missing := 1 - limiter.TokensAt(now)
	if missing <= 0 || limiter.Limit() == rate.Inf {
		return now
	}
	// The microsecond covers rounding.
	return now.Add(time.Duration(missing/float64(limiter.Limit())*float64(time.Second)) + time.Microsecond)
}

// Latest returns the last of one or more times.
func Latest(times ...time.Time) time.Time {
	return slices.MaxFunc(times, time.Time.Compare)
}

// Earliest returns the first of some times. A zero time stands for never.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if earliest.IsZero() || !t.IsZero() && t.Before(earliest) {
			earliest = t
		}
	}
	return earliest
}
