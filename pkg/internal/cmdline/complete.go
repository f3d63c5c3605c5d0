package cmdline

import (
	"slices"
	"strings"
)

// withLongNames respells the flags before the word that the shell wants completed, because cobra knows only their long names.
func withLongNames(root *Command, words []string) []string {
	l, words := &line{path: []*Command{root}}, slices.Clone(words)
	for i, word := range words[:len(words)-1] {
		name, _, _ := strings.Cut(word, "=")
		if spec := l.find(name); spec != nil {
			words[i] = "--" + spec.key() + word[len(name):]
		} else if child := l.command().child(word); child != nil {
			l.path = append(l.path, child)
		}
	}
	return words
}
