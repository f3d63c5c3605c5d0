package cmdline

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Size declares a flag whose value is in bytes.
func Size(names, help string) *Value[int64] { return New(names, "size", help, ParseSize) }

// Seconds declares a flag whose value is a length of time, in seconds.
func Seconds(names, help string) *Value[int64] { return New(names, "time", help, parseSecondsFlag) }

// Millis declares a flag whose value is a length of time, in milliseconds. A bare number is still seconds.
func Millis(names, help string) *Value[int64] {
	return New(names, "time", help, func(text string) (int64, error) {
		seconds, err := parseSecondsFlag(text)
		if err != nil {
			return 0, err
		}
		return multiply(text, seconds, 1000)
	})
}

func parseSecondsFlag(text string) (int64, error) {
	seconds, err := ParseSeconds(text)
	if err != nil {
		return 0, err
	}
	return seconds, refuseTimestamp(text)
}

// ParseSize reads a whole number with an optional k, m, g or t, which are powers of 1024.
func ParseSize(text string) (int64, error) {
	return parseWithUnit(text, "a size: expected a whole number with an optional K, M, G or T", "kmgt",
		[]int64{1 << 10, 1 << 20, 1 << 30, 1 << 40})
}

// ParseSeconds reads a whole number with an optional s, m, h, d, w or y.
func ParseSeconds(text string) (int64, error) {
	const day = 24 * 3600
	return parseWithUnit(text, "a time: expected a whole number with an optional s, m, h, d, w or y", "smhdwy",
		[]int64{1, 60, 3600, day, 7 * day, 365 * day})
}

func parseWithUnit(text, expected, letters string, units []int64) (int64, error) {
	digits := text
	unit := int64(1)
	if text != "" {
		if at := strings.Index(letters, strings.ToLower(text[len(text)-1:])); at >= 0 {
			digits = text[:len(text)-1]
			unit = units[at]
		}
	}
	number, err := strconv.ParseInt(digits, 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%s is too large", Quote(text))
	} else if err != nil {
		return 0, fmt.Errorf("%s is not %s", Quote(text), expected)
	}
	return multiply(text, number, unit)
}

func multiply(text string, number, unit int64) (int64, error) {
	if number > math.MaxInt64/unit || number < math.MinInt64/unit {
		return 0, fmt.Errorf("%s is too large", Quote(text))
	}
	return number * unit, nil
}

// Length declares a flag of our own whose value is a length of time.
func Length(names, help string) *Value[time.Duration] { return New(names, "length", help, ParseLength) }

// ParseLength reads a length of time as Pulsar writes it (90, 2d) or as Go does (500ms, 1h30m).
func ParseLength(text string) (time.Duration, error) {
	if err := refuseTimestamp(text); err != nil {
		return 0, err
	}
	length, err := time.ParseDuration(text)
	if seconds, failed := ParseSeconds(text); failed == nil && seconds >= 0 &&
		seconds <= math.MaxInt64/int64(time.Second) {
		length = time.Duration(seconds) * time.Second
		err = nil
	}
	if err != nil || length < 0 {
		return 0, fmt.Errorf("%s is not a length of time, such as 500ms, 30s, 1h30m or 7d", Quote(text))
	}
	return length, nil
}
