package client

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// lastMillis is the latest time that pulsar-client-go can hold, in the year 2262.
const lastMillis = math.MaxInt64 / int64(time.Millisecond)

// parseTime reads milliseconds since 1970, or RFC 3339. Without a zone, the time is local.
func parseTime(text string) (time.Time, error) {
	millis, err := strconv.ParseInt(text, 10, 64)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, failed := time.ParseInLocation(layout, text, time.Local); failed == nil {
			millis, err = at.UnixMilli(), nil
		}
	}
	if err != nil || millis < 0 || millis > lastMillis {
		return time.Time{}, fmt.Errorf("%s is not a time between 1970 and 2262, such as 2025-01-31T12:00:00Z or 1738324800000", cmdline.Quote(text))
	}
	return time.UnixMilli(millis), nil
}

// checkMillis refuses what `date +%s` prints. As milliseconds it lies in early 1970, before every message.
func checkMillis(millis int64) error {
	const september2001 = 1_000_000_000
	if millis >= september2001 && millis <= math.MaxUint32 {
		return fmt.Errorf("'%d' looks like seconds since 1970, but milliseconds are wanted: %[1]d000", millis)
	}
	return nil
}

// parseMoment is parseTime for a time that decides which messages are delivered, or when.
func parseMoment(text string) (time.Time, error) {
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		if err := checkMillis(millis); err != nil {
			return time.Time{}, err
		}
	}
	return parseTime(text)
}

// parsePast also takes a length with a unit, for that long ago.
func parsePast(text string) (time.Time, error) {
	at, err := parseMoment(text)
	if _, notNumber := strconv.ParseInt(text, 10, 64); err == nil || notNumber == nil {
		return at, err
	}
	ago, failed := cmdline.ParseLength(text)
	if failed != nil {
		return at, fmt.Errorf("%w, nor how long ago, such as 10m", err)
	}
	return time.UnixMilli(max(time.Now().Add(-ago).UnixMilli(), 0)), nil
}
