package cmdline

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// LastMillis is in the year 2262. It is the latest time that Go clients can hold, and so the latest that a message is
// given.
const LastMillis = math.MaxInt64 / int64(time.Millisecond)

// parseDate reads ISO 8601 as the usual tools print it: with a T or a space, with or without seconds,
// and with a zone as Z, UTC, +01, +0100 or +01:00. Without a zone, the time is local.
func parseDate(text string) (time.Time, error) {
	const dateSize = len(time.DateOnly)
	text = strings.ToUpper(strings.TrimSpace(text))
	if len(text) <= dateSize {
		return time.ParseInLocation(time.DateOnly, text, time.Local)
	}
	date := text[:dateSize]
	clock := strings.Fields(strings.TrimPrefix(text[dateSize:], "T"))
	if len(clock) == 3 { // Go prints a zone's name after its offset.
		clock = clock[:2]
	}
	text = date + "T" + strings.NewReplacer("UTC", "Z", "GMT", "Z").Replace(strings.Join(clock, ""))
	for _, layout := range []string{"T15:04:05", "T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if at, err := time.ParseInLocation(time.DateOnly+layout+zone, text, time.Local); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, errors.New("it is not a date")
}

// ParseTime reads milliseconds since 1970, or a date.
func ParseTime(text string) (time.Time, error) {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		var at time.Time
		at, err = parseDate(text)
		millis = at.UnixMilli()
	}
	if err != nil || millis < 0 || millis > LastMillis {
		return time.Time{}, fmt.Errorf(
			"%s is not a time between 1970 and 2262, such as 2025-01-31T12:00:00Z or 1738324800000",
			Quote(text),
		)
	}
	return time.UnixMilli(millis), nil
}

// CheckMillis refuses what `date +%s` prints. As milliseconds it lies in early 1970, before every message.
func CheckMillis(millis int64) error {
	const september2001 = 1_000_000_000
	if millis >= september2001 && millis <= math.MaxUint32 {
		return fmt.Errorf("'%d' looks like seconds since 1970, but milliseconds are wanted: %[1]d000", millis)
	}
	return nil
}

// ParseMoment is ParseTime for a time that decides which messages are delivered, or when.
func ParseMoment(text string) (time.Time, error) {
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		if err := CheckMillis(millis); err != nil {
			return time.Time{}, err
		}
	}
	return ParseTime(text)
}

// ParsePast also takes a length with a unit, for that long ago.
func ParsePast(text string) (time.Time, error) {
	at, err := ParseMoment(text)
	if _, notNumber := strconv.ParseInt(text, 10, 64); err == nil || notNumber == nil {
		return at, err
	}
	ago, failed := ParseLength(text)
	if failed != nil {
		return at, fmt.Errorf("%w, nor how long ago, such as 10m", err)
	}
	return time.UnixMilli(max(time.Now().Add(-ago).UnixMilli(), 0)), nil
}

// Rewind declares a flag for the time to which a subscription is moved. It takes what ParsePast does, and also
// Pulsar's form, in which a small bare number is so many seconds ago.
func Rewind(names, help string) *Value[time.Time] {
	return New(names, "when", help, func(text string) (time.Time, error) {
		seconds, err := parseAgo(text)
		if err == nil {
			return time.UnixMilli(time.Now().UnixMilli() - seconds*1000), nil
		}
		number, notPulsarsForm := ParseSeconds(text)
		isMillis := number >= firstMillisStamp && isBareNumber(text)
		if notPulsarsForm != nil || isMillis {
			return ParsePast(text)
		}
		return time.Time{}, err
	})
}
