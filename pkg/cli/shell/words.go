package shell

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// line is a command with its variables filled in.
type line struct {
	// text has the quotes still, and is what a script echoes.
	text  string
	words []string
}

// parseLine follows Pulsar's shell, not sh: only quotes around a whole word are dropped, so that JSON needs none, and a
// backslash stays in its word. A quote in a variable's value is plain text.
func parseLine(text string, env []string) line {
	var l line
	var echoed []string
	for _, token := range tokens(strings.TrimSpace(text)) {
		inner, isQuoted := unquote(token)
		if isQuoted {
			word := expandBraces(inner, env)
			l.words = append(l.words, word)
			echoed = append(echoed, token[:1]+word+token[:1])
			continue
		}
		word := expandWord(token, env)
		echoed = append(echoed, word)
		if word == token || strings.ContainsAny(token, `"'\`) {
			l.words = append(l.words, word)
		} else {
			l.words = append(l.words, strings.Fields(word)...)
		}
	}
	l.text = strings.Join(echoed, " ")
	return l
}

// tokens cuts a line at the spaces that are neither in quotes nor after a backslash. An open quote ends with the line.
func tokens(text string) []string {
	var found []string
	var token strings.Builder
	var quote rune
	isEscaped := false
	for _, r := range text {
		switch {
		case isEscaped:
			isEscaped = false
		case r == '\\':
			isEscaped = true
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case r <= unicode.MaxASCII && unicode.IsSpace(r):
			found = append(found, token.String())
			token.Reset()
			continue
		}
		token.WriteRune(r)
	}
	found = append(found, token.String())
	return slices.DeleteFunc(found, func(token string) bool { return token == "" })
}

// unquote returns what is between the quotes of a token that is one quoted text.
func unquote(token string) (string, bool) {
	quote := token[0]
	if quote != '"' && quote != '\'' {
		return token, false
	}
	for i := 1; i < len(token); i++ {
		switch token[i] {
		case '\\':
			i++
		case quote:
			return token[1:i], i == len(token)-1
		}
	}
	return token, false
}

// expandWord fills in a word without quotes, which may also be $NAME as a whole.
func expandWord(token string, env []string) string {
	if strings.HasPrefix(token, `\$`) && !strings.HasPrefix(token, `\${`) {
		return token[1:]
	}
	if name, ok := strings.CutPrefix(token, "$"); ok {
		if value, isSet := lookUp(env, name); isSet {
			return value
		}
	}
	return expandBraces(token, env)
}

var braces = regexp.MustCompile(`\\?\$\{[^}]*\}`)

// expandBraces fills in ${NAME} and ${NAME:-DEFAULT}. One that is not set, or that follows a backslash, stays.
func expandBraces(text string, env []string) string {
	return braces.ReplaceAllStringFunc(text, func(reference string) string {
		if literal, isEscaped := strings.CutPrefix(reference, `\`); isEscaped {
			return literal
		}
		name, fallback, hasFallback := strings.Cut(reference[2:len(reference)-1], ":-")
		if value, isSet := lookUp(env, name); isSet {
			return value
		}
		if hasFallback {
			return fallback
		}
		return reference
	})
}

func lookUp(env []string, name string) (string, bool) {
	for _, variable := range slices.Backward(env) {
		key, value, _ := strings.Cut(variable, "=")
		if key == name && name != "" {
			return value, true
		}
	}
	return "", false
}
