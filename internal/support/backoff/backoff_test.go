package backoff

import (
	"context"
	"errors"
	"sync/atomic"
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
			if delay <= 0 || delay > 30*time.Second || length < 20*time.Second && delay > 4*time.Second ||
				length > 3*time.Minute && delay < 15*time.Second {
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

func TestTaskRetriesUntilItsJobWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task := NewTask()
		var runs atomic.Int64
		go task.Run(t.Context(), func(context.Context) error {
			if runs.Add(1) < 3 {
				return errors.New("not yet")
			}
			return nil
		})
		for _, want := range []int64{3, 4} {
			task.Request()
			time.Sleep(time.Hour)
			if got := runs.Load(); got != want {
				t.Errorf("%d runs, want %d", got, want)
			}
		}
	})
}
