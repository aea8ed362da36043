package worker

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowCommitIsProgressButAHungOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r reporter
		advances := func() bool {
			before := r.snapshot().Ticks
			return r.snapshot().Ticks != before
		}
		if advances() {
			t.Error("an idle task made progress")
		}
		err := r.whileBusy(func() error {
			if time.Sleep(maxBusy - time.Second); !advances() {
				t.Error("a slow call of storage made no progress")
			}
			if time.Sleep(2 * time.Second); advances() {
				t.Error("a call that hangs made progress")
			}
			return nil
		})
		if err != nil || advances() {
			t.Errorf("the task made progress after the call: %v", err)
		}
	})
}
