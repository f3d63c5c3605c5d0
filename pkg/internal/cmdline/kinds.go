package cmdline

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/userpath"
)

// String declares a flag whose value is any text.
func String(names, help string) *Value[string] {
	return New(names, "text", help, verbatim)
}

// Path declares a flag whose value names a file or a directory.
func Path(names, help string) *Value[string] { return String(names, help).Check(userpath.Check) }

func verbatim(text string) (string, error) { return text, nil }

// Bool declares a switch, which is false unless it is given.
func Bool(names, help string) *Value[bool] {
	return BoolWithValue(names, help).Bare("true").Default("false")
}

// OptionalBool declares a switch that has no value unless it is given.
func OptionalBool(names, help string) *Value[bool] { return BoolWithValue(names, help).Bare("true") }

// BoolWithValue declares a flag that is followed by true or false.
func BoolWithValue(names, help string) *Value[bool] {
	return New(names, "true|false", help, func(text string) (bool, error) {
		if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
			return false, fmt.Errorf("%s is not a boolean", Quote(text))
		}
		return strings.EqualFold(text, "true"), nil
	})
}

// Int32 declares a flag whose value is a decimal number.
func Int32(names, help string) *Value[int32] {
	return New(names, "n", help, func(text string) (int32, error) {
		number, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return 0, fmt.Errorf("%s is not an int", Quote(text))
		}
		return int32(number), nil
	})
}

// Int64 is Int32 with more room.
func Int64(names, help string) *Value[int64] { return New(names, "n", help, ParseInt64) }

// ParseInt64 reads a decimal number.
func ParseInt64(text string) (int64, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a long", Quote(text))
	}
	return number, nil
}

// Float declares a flag whose value is a finite number.
func Float(names, help string) *Value[float64] {
	return New(names, "x", help, func(text string) (float64, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || strings.Contains(text, "_") {
			return 0, fmt.Errorf("%s is not a double", Quote(text))
		}
		return number, nil
	})
}

// Enum declares a flag whose value is one of a few words, in exactly their case.
func Enum[T ~string](names, help string, words ...T) *Value[T] {
	return withWords(New(names, "word", help, func(text string) (T, error) { return pick(text, words, false) }), words)
}

// EnumAnyCase is Enum for the few flags whose words may be typed in any case.
func EnumAnyCase[T ~string](names, help string, words ...T) *Value[T] {
	return withWords(New(names, "word", help, func(text string) (T, error) { return pick(text, words, true) }), words)
}

// EnumList declares a List of such words.
func EnumList[T ~string](names, help string, words ...T) *Value[[]T] {
	return withWords(listOf(names, help, func(text string) (T, error) { return pick(text, words, false) }), words)
}

// RepeatedEnum declares a flag that gives one such word each time that it is used.
func RepeatedEnum[T ~string](names, help string, words ...T) *Value[[]T] {
	return withWords(Repeated(names, "word", help, func(text string) (T, error) { return pick(text, words, false) }),
		words)
}

func pick[T ~string](text string, words []T, anyCase bool) (T, error) {
	at := slices.IndexFunc(
		words,
		func(word T) bool { return string(word) == text || anyCase && strings.EqualFold(string(word), text) },
	)
	if at < 0 {
		return "", fmt.Errorf("expected one of %v but was %s", words, Quote(text))
	}
	return words[at], nil
}

func withWords[T any, W ~string](flag *Value[T], words []W) *Value[T] {
	for _, word := range words {
		flag.Words = append(flag.Words, string(word))
	}
	return flag
}
