package cmdline

import (
	"fmt"
	"maps"
	"strings"
)

// List declares a flag whose values are split at commas, and that may be repeated.
func List(names, help string) *Value[[]string] {
	return listOf(names, help, verbatim)
}

// listOf is List with items of another type.
func listOf[T any](names, help string, parse func(string) (T, error)) *Value[[]T] {
	return repeatable(names, "a,b", help, func(text string, items []T) ([]T, error) {
		for _, piece := range splitList(text) {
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

// RepeatedString is Repeated for any text.
func RepeatedString(names, kind, help string) *Value[[]string] {
	return Repeated(names, kind, help, verbatim)
}

// Map declares a flag that gives one key=value, cut at the first =, each time that it is used.
func Map(names, help string) *Value[map[string]string] {
	return repeatable(
		names,
		"key=value",
		help,
		func(text string, earlier map[string]string) (map[string]string, error) {
			return withPairs(earlier, text)
		},
	)
}

// MapList is Map for the few flags that take several pairs at once, with commas between them.
func MapList(names, help string) *Value[map[string]string] {
	return repeatable(names, "k=v,l=w", help, func(text string, earlier map[string]string) (map[string]string, error) {
		return withPairs(earlier, splitList(text)...)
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
	return &Value[T]{
		Spec:  Spec{Names: strings.Split(names, ","), Kind: kind, Help: help, IsRepeatable: true},
		parse: parse,
	}
}

// splitList cuts at commas as Java does: empty items vanish at the end, unless the text is empty.
func splitList(text string) []string {
	items := strings.Split(text, ",")
	for text != "" && len(items) > 0 && items[len(items)-1] == "" {
		items = items[:len(items)-1]
	}
	return items
}
