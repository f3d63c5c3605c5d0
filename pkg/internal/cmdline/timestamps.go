package cmdline

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// These are September 2001 as a timestamp. As a length in seconds, the first is 31 years.
const (
	firstSecondsStamp = 1_000_000_000
	firstMillisStamp  = 1000 * firstSecondsStamp
)

// isTimestamp reports whether a count of seconds is surely a time since 1970, in seconds or a finer unit.
// It lets pass what people write for "never": the largest int or long, and a century or more in seconds.
func isTimestamp(seconds int64) bool {
	inSeconds := seconds >= firstSecondsStamp && seconds < math.MaxInt32
	inFinerUnit := seconds >= firstMillisStamp && seconds < math.MaxInt64
	return inSeconds || inFinerUnit
}

// refuseTimestamp looks at a length's number whatever its unit, since "$(date +%s)s" is the same mistake.
func refuseTimestamp(text string) error {
	number, err := strconv.ParseInt(strings.TrimRight(strings.ToLower(text), "smhdwy"), 10, 64)
	isDays := strings.HasSuffix(text, "ms") && number < firstMillisStamp // A billion milliseconds are only 12 days.
	if err != nil || isDays || !isTimestamp(number) {
		return nil
	}
	return timestampError(text)
}

func timestampError(text string) error {
	return fmt.Errorf("%s looks like a timestamp, but a length of time is wanted, such as 90s, 10m or 3d", Quote(text))
}

// NotTimestamp is a check for a flag whose value is a plain count of seconds or minutes.
func NotTimestamp[T int32 | int64](count T) error {
	return refuseTimestamp(strconv.FormatInt(int64(count), 10))
}

// Ago declares a flag for how many seconds before now a subscription is moved to. It is stricter than Seconds,
// because a mistake replays or drops a whole backlog: a negative length would lie in the future.
func Ago(names, help string) *Value[int64] { return New(names, "time", help, parseAgo) }

func parseAgo(text string) (int64, error) {
	seconds, err := parseSecondsFlag(text)
	switch {
	case err != nil:
		return 0, err
	case seconds < 0:
		return 0, fmt.Errorf("%s is negative: give how long ago, such as 90s, 10m or 3d", Quote(text))
	case isBareNumber(text) && seconds >= firstSecondsStamp:
		return 0, timestampError(text)
	case seconds > math.MaxInt64/1000:
		return 0, fmt.Errorf("%s is too large", Quote(text))
	}
	return seconds, nil
}

func isBareNumber(text string) bool { return strings.Trim(text, "+0123456789") == "" }
