package cmdline

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// String declares a flag whose value is any text.
func String(names, help string) *Value[string] {
	return New(names, "text", help, func(text string) (string, error) { return text, nil })
}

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
func Int64(names, help string) *Value[int64] {
	return New(names, "n", help, func(text string) (int64, error) {
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%s is not a long", Quote(text))
		}
		return number, nil
	})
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

// Size declares a flag whose value is in bytes.
func Size(names, help string) *Value[int64] { return New(names, "size", help, ParseSize) }

// Seconds declares a flag whose value is a time, in seconds.
func Seconds(names, help string) *Value[int64] { return New(names, "time", help, ParseSeconds) }

// Millis declares a flag whose value is a time, in milliseconds. A bare number is still seconds.
func Millis(names, help string) *Value[int64] {
	return New(names, "time", help, func(text string) (int64, error) {
		seconds, err := ParseSeconds(text)
		if err != nil {
			return 0, err
		}
		return multiply(text, seconds, 1000)
	})
}

// ParseSize reads a whole number with an optional k, m, g or t, which are powers of 1024.
func ParseSize(text string) (int64, error) {
	return parseWithUnit(text, "a size: expected a whole number with an optional K, M, G or T", "kmgt", []int64{1 << 10, 1 << 20, 1 << 30, 1 << 40})
}

// ParseSeconds reads a whole number with an optional s, m, h, d, w or y.
func ParseSeconds(text string) (int64, error) {
	const day = 24 * 3600
	return parseWithUnit(text, "a time: expected a whole number with an optional s, m, h, d, w or y", "smhdwy", []int64{1, 60, 3600, day, 7 * day, 365 * day})
}

func parseWithUnit(text, expected, letters string, units []int64) (int64, error) {
	digits, unit := text, int64(1)
	if text != "" {
		if at := strings.Index(letters, strings.ToLower(text[len(text)-1:])); at >= 0 {
			digits, unit = text[:len(text)-1], units[at]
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
	return withWords(ListOf(names, help, func(text string) (T, error) { return pick(text, words, false) }), words)
}

// RepeatedEnum declares a flag that gives one such word each time that it is used.
func RepeatedEnum[T ~string](names, help string, words ...T) *Value[[]T] {
	return withWords(Repeated(names, "word", help, func(text string) (T, error) { return pick(text, words, false) }), words)
}

func pick[T ~string](text string, words []T, anyCase bool) (T, error) {
	at := slices.IndexFunc(words, func(word T) bool { return string(word) == text || anyCase && strings.EqualFold(string(word), text) })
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

// List declares a flag whose values are split at commas, and that may be repeated.
func List(names, help string) *Value[[]string] {
	return ListOf(names, help, func(text string) (string, error) { return text, nil })
}

// ListOf is List with items of another type.
func ListOf[T any](names, help string, parse func(string) (T, error)) *Value[[]T] {
	return repeatable(names, "a,b", help, func(text string, items []T) ([]T, error) {
		for _, piece := range SplitList(text) {
			item, err := parse(piece)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return append([]T{}, items...), nil
	})
}

// Repeated declares a flag that gives one item, commas and all, each time that it is used.
func Repeated[T any](names, kind, help string, parse func(string) (T, error)) *Value[[]T] {
	return repeatable(names, kind, help, func(text string, items []T) ([]T, error) {
		item, err := parse(text)
		return append(items, item), err
	})
}

// Map declares a flag that gives one key=value, cut at the first =, each time that it is used.
func Map(names, help string) *Value[map[string]string] {
	return repeatable(names, "key=value", help, func(text string, earlier map[string]string) (map[string]string, error) {
		return withPairs(earlier, text)
	})
}

// MapList is Map for the few flags that take several pairs at once, with commas between them.
func MapList(names, help string) *Value[map[string]string] {
	return repeatable(names, "k=v,l=w", help, func(text string, earlier map[string]string) (map[string]string, error) {
		return withPairs(earlier, SplitList(text)...)
	})
}

func withPairs(earlier map[string]string, texts ...string) (map[string]string, error) {
	pairs := map[string]string{}
	maps.Copy(pairs, earlier)
	for _, text := range texts {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("%s is not key=value", Quote(text))
		}
		pairs[key] = value
	}
	return pairs, nil
}

func repeatable[T any](names, kind, help string, parse func(string, T) (T, error)) *Value[T] {
	return &Value[T]{Spec: Spec{Names: strings.Split(names, ","), Kind: kind, Help: help, IsRepeatable: true}, parse: parse}
}

// SplitList cuts at commas as Java does: empty items vanish at the end, unless the text is empty.
func SplitList(text string) []string {
	items := strings.Split(text, ",")
	for text != "" && len(items) > 0 && items[len(items)-1] == "" {
		items = items[:len(items)-1]
	}
	return items
}

// Quote puts a user's word in a message, in single quotes and on one line.
func Quote(word string) string {
	quoted := strconv.Quote(word)
	return "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + "'"
}
