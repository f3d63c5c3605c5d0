package connect

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Timeouts are the limits that client.conf sets, under the names of Pulsar's Java clients. Zero is one that it does not
// set.
type Timeouts struct {
	// Connect bounds the making of a connection, and Operation a request of the binary protocol.
	Connect, Operation time.Duration
	// Read bounds the wait for an answer of the admin API to start, and Request the whole request.
	Read, Request time.Duration
}

// Timeouts takes a value that is 0 or less for none.
func (c *Config) Timeouts() (t Timeouts, err error) {
	if c.file == nil {
		return t, nil
	}
	read := func(key string) time.Duration {
		text := strings.TrimSpace(c.file.GetString(key))
		millis, failure := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
		if failure != nil {
			err = cmp.Or(err, fmt.Errorf("%s in client.conf is %q, which is not a number of milliseconds", key, text))
		}
		return time.Duration(min(max(millis, 0), math.MaxInt32)) * time.Millisecond
	}
	t = Timeouts{
		Connect:   read("connectionTimeoutMs"),
		Operation: read("operationTimeoutMs"),
		Read:      read("readTimeoutMs"),
		Request:   read("requestTimeoutMs"),
	}
	return t, err
}
