package rate_test

import (
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestALimiterInDebtWaitsUntilItIsRepaid(t *testing.T) {
	start := time.Unix(1000, 0)
	var limiter rate.Limiter
	limiter.Set(10, 0, time.Second)
	limiter.Charge(start, 29, 1<<20)
	for elapsed, want := range []time.Duration{2 * time.Second, time.Second, 0} {
		if got := limiter.Wait(start.Add(time.Duration(elapsed) * time.Second)); got != want {
			t.Errorf("after %d s it waits %s, want %s", elapsed, got, want)
		}
	}
}

func TestADispatchRateRefillsOnceAPeriod(t *testing.T) {
	start := time.Unix(1000, 0)
	var limiter rate.Limiter
	limiter.SetDispatch(api.DispatchRate{Messages: 5, PeriodSeconds: 10})
	limiter.Charge(start, 5, 0)
	if got := limiter.Wait(start.Add(9 * time.Second)); got != time.Second {
		t.Errorf("late in the period it waits %s", got)
	}
	if wait := limiter.Wait(start.Add(10 * time.Second)); wait != 0 || limiter.Allowance(100) != 5 {
		t.Errorf("in the next period it waits %s, and allows %d", wait, limiter.Allowance(100))
	}
}

func TestOnlyARelativeRateGrowsByWhatIsPublished(t *testing.T) {
	for isRelative, want := range map[bool]int{false: 5, true: 12} {
		var limiter rate.Limiter
		limiter.Credit(100, 0)
		limiter.SetDispatch(api.DispatchRate{Messages: 5, PeriodSeconds: 1, RelativeToPublishRate: isRelative})
		limiter.Credit(103, 0)
		limiter.Credit(107, 0)
		if got := limiter.Allowance(1000); got != want {
			t.Errorf("relative %t: it allows %d, want %d", isRelative, got, want)
		}
	}
}

func TestAClockThatIsSetBackLengthensNoWait(t *testing.T) {
	start := time.Unix(1e9, 0)
	var limiter rate.Limiter
	limiter.SetDispatch(api.DispatchRate{Messages: 1, PeriodSeconds: 1})
	limiter.Charge(start, 1, 0)
	if got := limiter.Wait(start.Add(-time.Hour)); got != time.Second {
		t.Errorf("it waits %s", got)
	}
}

func TestAMeterGivesTheRateOfTheLastWholeWindow(t *testing.T) {
	start := time.Unix(1000, 0)
	at := func(seconds time.Duration) rate.Window {
		return rate.WindowAt(start, start.Add(seconds*time.Second), 10)
	}
	var meter rate.Meter
	meter.Add(at(3), 50)
	meter.Add(at(12), 20)
	for seconds, want := range map[time.Duration]api.Double{15: 5, 25: 2, 35: 0} {
		if got := meter.Rate(at(seconds)); got != want || meter.Total() != 70 {
			t.Errorf("at %d s: the rate is %v of %d, want %v of 70", seconds, got, meter.Total(), want)
		}
	}
}
