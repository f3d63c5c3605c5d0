// Package api holds the documents of Pulsar's admin REST API, with their fields in Pulsar's order.
package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Marshal encodes as Pulsar does, which leaves <, > and & alone.
func Marshal(value any) ([]byte, error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}

// Double is a number that is written as Java writes a double.
type Double float64

// String always has a fraction, and has an exponent from 10^7 up and below 10^-3.
func (d Double) String() string {
	f := float64(d)
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withFraction(strconv.FormatFloat(f, 'f', -1, 64))
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, 64), "E")
	power, _ := strconv.Atoi(exponent) // FormatFloat wrote it.
	return withFraction(mantissa) + "E" + strconv.Itoa(power)
}

func withFraction(digits string) string {
	if strings.Contains(digits, ".") {
		return digits
	}
	return digits + ".0"
}

// MarshalJSON quotes the values that JSON has no number for.
func (d Double) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(d)) || math.IsInf(float64(d), 0) {
		return []byte(strconv.Quote(d.String())), nil
	}
	return []byte(d.String()), nil
}

// Set returns the distinct items in order. It is never nil, so it is written as an array.
func Set[T ~string](items []T) []T {
	sorted := append([]T{}, items...)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

// JavaList is a list as it stands in Pulsar's reasons.
func JavaList(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

// decodeEnum is the UnmarshalText of a type with a fixed list of values. They are in Java's order, since a
// number names one too.
func decodeEnum[T ~string](into *T, text []byte, values ...T) error {
	if len(text) == 1 && int(text[0]-'0') < len(values) {
		text = []byte(values[text[0]-'0'])
	}
	if !slices.Contains(values, T(text)) {
		return fmt.Errorf("%q is not one of %v", text, values)
	}
	*into = T(text)
	return nil
}
