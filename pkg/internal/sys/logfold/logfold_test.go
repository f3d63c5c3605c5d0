package logfold_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/logfold"
)

func TestRepeatsAreCountedAndOtherEventsGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		handler := logfold.New(slog.NewTextHandler(&log, nil))
		logger := slog.New(handler)
		for i := range 1000 {
			logger.Info("came", "topic", "loop", "producer", i)
		}
		logger.Info("came", "topic", "quiet")
		time.Sleep(time.Minute)
		synctest.Wait()
		logger.Info("came", "topic", "loop")
		handler.Close()
		for text, want := range map[string]int{
			"msg=came topic=loop":             21,
			"msg=came topic=quiet":            1,
			"event=came count=980 topic=loop": 1,
			"\n":                              23,
		} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%q stands %d times in the log, want %d", text, got, want)
			}
		}
	})
}

func TestALoopOverNewTopicsIsBoundedToo(t *testing.T) {
	var log strings.Builder
	handler := logfold.New(slog.NewTextHandler(&log, nil))
	for i := range 10_000 {
		slog.New(handler).Info("came", "topic", i)
	}
	handler.Close()
	if lines := strings.Count(log.String(), "\n"); lines != 521 {
		t.Errorf("the log has %d lines", lines)
	}
}
