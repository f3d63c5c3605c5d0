package codec

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxDecimalDigits bounds the arithmetic that a few characters, such as 1e999999999, can ask for.
	maxDecimalDigits = 1000
)

func isDecimal(t *schema.AvroType) bool {
	return t.Logical == "decimal" && t.Precision > 0 && t.Scale >= 0 && t.Scale <= min(t.Precision, maxDecimalDigits)
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// formatDecimal takes a two's complement number, big-endian.
func formatDecimal(data []byte, scale int) string {
	unscaled := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return new(big.Rat).SetFrac(unscaled, powerOfTen(scale)).FloatString(scale)
}

// exactNumber reads a number as JSON writes it, and loses no digit.
func exactNumber(text string) (*big.Rat, bool) {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(mantissa) > maxDecimalDigits || len(strings.TrimLeft(exponent, "+-")) > 3 ||
		strings.Trim(mantissa, "+-.0123456789") != "" {
		return nil, false
	}
	if _, err := strconv.ParseFloat(mantissa, 64); err != nil || strings.ContainsAny(text, "/_") {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// parseDecimal takes a number, or a string that holds one. It never rounds.
func parseDecimal(t *schema.AvroType, value output.Value) ([]byte, error) {
	number, ok := exactNumber(value.Text)
	if !ok {
		return nil, unfit(value, t)
	}
	number.Mul(number, new(big.Rat).SetInt(powerOfTen(t.Scale)))
	if !number.IsInt() {
		return nil, fmt.Errorf("%s has more than %d digits after the point", shown(value), t.Scale)
	}
	unscaled := number.Num()
	if len(new(big.Int).Abs(unscaled).String()) > t.Precision {
		return nil, fmt.Errorf("%s has more than %d digits before the point", shown(value), t.Precision-t.Scale)
	}
	magnitude := unscaled
	if unscaled.Sign() < 0 {
		magnitude = new(big.Int).Not(unscaled)
	}
	size := max(magnitude.BitLen()/8+1, min(t.Size, maxDecimalDigits))
	data := magnitude.FillBytes(make([]byte, size))
	if unscaled.Sign() < 0 {
		for i := range data {
			data[i] = ^data[i]
		}
	}
	return data, nil
}

// wholeNumber takes a number without a fraction, or the text of a date or a time.
func wholeNumber(t *schema.AvroType, text string, isText bool) (int64, bool) {
	if isText {
		return parseTemporal(t.Logical, text)
	}
	number, err := strconv.ParseInt(text, 10, 64)
	return number, err == nil
}

// parseTemporal reads ISO 8601. It refuses a time that is finer than the type's unit.
func parseTemporal(logical, text string) (count int64, ok bool) {
	const local = "2006-01-02T15:04:05"
	at := strings.LastIndex(logical, "-")
	kind := logical[:max(at, 0)]
	sizes := map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}
	unit := sizes[logical[at+1:]]
	layouts := map[string][]string{
		"time":            {time.TimeOnly, "15:04"},
		"timestamp":       {time.RFC3339, local + "Z0700"},
		"local-timestamp": {local},
	}[kind]
	if logical == "date" {
		day, err := time.Parse(time.DateOnly, text)
		return day.Unix() / secondsPerDay, err == nil
	}
	for _, layout := range layouts {
		moment, err := time.Parse(layout, strings.Replace(text, " ", "T", 1))
		if err != nil || unit == 0 || moment.Nanosecond()%int(unit) != 0 {
			continue
		}
		if kind == "time" {
			moment = moment.AddDate(1970, 0, 0)
		}
		units := new(big.Int).Mul(big.NewInt(moment.Unix()), big.NewInt(int64(time.Second/unit)))
		units.Add(units, big.NewInt(int64(moment.Nanosecond())/int64(unit)))
		return units.Int64(), units.IsInt64()
	}
	return 0, false
}

func isUUID(text string) bool {
	var sizes []int
	for part := range strings.SplitSeq(text, "-") {
		sizes = append(sizes, len(part))
	}
	return slices.Equal(sizes, []int{8, 4, 4, 4, 12}) && len(uuidBytes(text)) == 16
}

func uuidBytes(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, "-", "")) // A bad digit leaves it short.
	return data
}
