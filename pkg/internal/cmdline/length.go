package cmdline

import (
	"fmt"
	"math"
	"time"
)

// Length declares a flag of our own whose value is a length of time.
func Length(names, help string) *Value[time.Duration] { return New(names, "length", help, ParseLength) }

// ParseLength reads a length of time as Pulsar writes it (90, 2d) or as Go does (500ms, 1h30m).
func ParseLength(text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if seconds, failed := ParseSeconds(text); failed == nil && seconds >= 0 && seconds <= math.MaxInt64/int64(time.Second) {
		length, err = time.Duration(seconds)*time.Second, nil
	}
	if err != nil || length < 0 {
		return 0, fmt.Errorf("%s is not a length of time, such as 500ms, 30s, 1h30m or 7d", Quote(text))
	}
	return length, nil
}
