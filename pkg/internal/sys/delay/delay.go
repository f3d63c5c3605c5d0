// Package delay has the sleep that a context cuts short.
package delay

import (
	"context"
	"time"
)

// For returns when the duration has passed, or with the reason why the context ended.
// It starts no timer for a time that is over.
func For(ctx context.Context, duration time.Duration) error {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
