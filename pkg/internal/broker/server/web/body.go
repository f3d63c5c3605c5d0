package web

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
)

// maxBody is far above any policy or schema.
const maxBody = 16 << 20

// readBody waits for room in the broker's budget before it reads a body that is not small.
// The room is the request's until it has been answered.
func (r *request) readBody() ([]byte, error) {
	if r.ContentLength > maxBody {
		return nil, &http.MaxBytesError{Limit: maxBody}
	}
	source := &countingReader{source: http.MaxBytesReader(r.response, r.Body, maxBody)}
	start, err := io.ReadAll(io.LimitReader(source, memory.Small))
	if err != nil || len(start) < memory.Small {
		return start, err
	}
	size := int(r.ContentLength)
	if size < 0 {
		size = maxBody
	}
	if !r.pool.Take(size, r.Context().Done()) {
		return nil, context.Cause(r.Context())
	}
	r.reserved += size
	defer r.pool.WatchForStall(&source.count, func() {
		_ = http.NewResponseController(r.response).SetReadDeadline(time.Now()) // The read then fails, and says so.
	})()
	body := bytes.NewBuffer(start)
	body.Grow(max(int(r.ContentLength)-len(start), 0) + bytes.MinRead)
	_, err = body.ReadFrom(source)
	return body.Bytes(), err
}

type countingReader struct {
	source io.Reader
	count  atomic.Int64
}

func (r *countingReader) Read(buf []byte) (int, error) {
	n, err := r.source.Read(buf)
	r.count.Add(int64(n))
	return n, err
}
