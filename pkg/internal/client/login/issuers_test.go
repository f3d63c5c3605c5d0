package login

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestATokenServesUntilItExpiresWhileItsIssuerHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := "first" // The issuer hangs while this is empty.
		r := &renewable{fetch: func(ctx context.Context) (string, time.Duration, error) {
			if next == "" {
				<-ctx.Done()
			}
			return next, time.Hour, ctx.Err()
		}}
		expect := func(want string, wantWait time.Duration) {
			t.Helper()
			start := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), issuerPatience)
			defer cancel()
			got, err := r.get(ctx)
			if err != nil {
				got = "failure"
			}
			if got != want || time.Since(start) != wantWait {
				t.Errorf("got %s after %v, want %s after %v", got, time.Since(start), want, wantWait)
			}
		}
		expect("first", 0)
		next = ""
		time.Sleep(50 * time.Minute)
		expect("first", renewalPatience)
		expect("first", 0)
		time.Sleep(10 * time.Minute)
		expect("failure", issuerPatience)
		next = "second"
		expect("second", 0)
	})
}
