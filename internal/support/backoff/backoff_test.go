package backoff

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitIsShortEarlyAndCappedAndSpreadLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outage Outage
		late := map[time.Duration]bool{}
		for outage.Length() < time.Hour {
			length, delay := outage.Length(), outage.Fail()
			if delay <= 0 || delay > 30*time.Second || length < 20*time.Second && delay > 4*time.Second || length > 3*time.Minute && delay < 15*time.Second {
				t.Fatalf("waits %s after %s", delay, length)
			}
			if length > 3*time.Minute {
				late[delay.Truncate(time.Second)] = true
			}
			time.Sleep(delay)
		}
		if len(late) < 10 {
			t.Errorf("late waits fall in only %d different seconds", len(late))
		}
		if outage.End(); outage.Fail() > shortest {
			t.Error("a new outage inherits the old one's wait")
		}
	})
}
