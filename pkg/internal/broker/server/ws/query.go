package ws

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// query gives out each parameter once, so that those are left which nobody knows.
type query struct {
	left url.Values
	err  error
}

func newQuery(raw string) *query {
	values, err := url.ParseQuery(strings.ReplaceAll(raw, ";", "%3B"))
	q := &query{left: values}
	delete(values, "token")
	if err != nil {
		// The cause would quote a part of what may be a token.
		q.refuse("a %% is not followed by two hexadecimal digits")
	}
	return q
}

func (q *query) refuse(format string, args ...any) { q.err = cmp.Or(q.err, invalid(format, args...)) }

func (q *query) has(name string) bool { return q.left.Has(name) }

func (q *query) text(name string) string {
	defer q.left.Del(name)
	return q.left.Get(name)
}

// name refuses a blank one.
func (q *query) name(name string) string {
	if q.has(name) && strings.TrimSpace(q.left.Get(name)) == "" {
		q.refuse("%s cannot be blank", name)
	}
	return q.text(name)
}

// choice returns the first of the words if the parameter is missing.
func (q *query) choice(name string, words ...string) string {
	if !q.has(name) {
		return words[0]
	}
	word := q.text(name)
	if !slices.Contains(words, word) {
		q.refuse("Invalid %s %s: it is one of %s", name, names.Printable(word), strings.Join(words, ", "))
	}
	return word
}

func (q *query) flag(name string) bool {
	if q.has(name) {
		q.left.Set(name, strings.ToLower(q.left.Get(name)))
	}
	return q.choice(name, "false", "true") == "true"
}

func (q *query) between(name string, missing, least, most int64) int64 {
	if !q.has(name) {
		return missing
	}
	text := q.text(name)
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < least || number > most {
		q.refuse("%s needs to be a whole number from %d to %d, not %q", name, least, most, text)
	}
	return number
}

func (q *query) number(name string, missing, least int64) int {
	return int(q.between(name, missing, least, math.MaxInt32))
}

func (q *query) millis(name string, missing time.Duration) time.Duration {
	return time.Duration(q.number(name, missing.Milliseconds(), 0)) * time.Millisecond
}

// warning names the parameters that Pulsar does not have either.
func (q *query) warning() string {
	if len(q.left) == 0 {
		return ""
	}
	return fmt.Sprintf("unknown query parameters have no effect: %+.40q",
		slices.Sorted(maps.Keys(q.left))[:min(len(q.left), 10)])
}

func (q *query) topic(name string) names.Topic {
	topic, err := names.ParseTopic(name)
	if err != nil {
		q.refuse("%v", err)
	}
	return topic
}
