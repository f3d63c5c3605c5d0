package load

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar/backoff"
)

var errReconnected = errors.New("the library has reconnected, and may have dropped messages")

// steadyBackoff reconnects at a constant pace. The library's own would sit out most of a short run.
type steadyBackoff struct{}

func newSteadyBackoff() backoff.Policy { return steadyBackoff{} }

func (steadyBackoff) Next() time.Duration       { return retryPause }
func (steadyBackoff) IsMaxBackoffReached() bool { return false }
func (steadyBackoff) Reset()                    {}

// reconnects counts how often the library has reconnected one consumer or reader, which is replaced past a limit.
//
// pulsar-client-go 0.20 drops messages there, in ways that no broker can make up for. A reader forgets the entry that
// it is handing out, and resumes at the next. A consumer whose connection closes while it reconnects does so once more
// afterwards: it empties its queue, although the broker still has it attached and so sends nothing again.
type reconnects struct {
	count atomic.Int64
	limit int64
}

// newBackoff is what the library calls before each reconnect.
func (r *reconnects) newBackoff() backoff.Policy {
	r.count.Add(1)
	return steadyBackoff{}
}

func (r *reconnects) areTooMany() bool { return r.count.Load() > r.limit }
