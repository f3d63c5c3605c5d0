package output

import (
	"fmt"
	"strings"
)

// Gson is JSON as Google's library writes it: an item a line, no null members, and the characters of HTML escaped.
// With no indent it is all on one line.
func (v Value) Gson(indent string) string {
	w := &itemWriter{indent: indent, quote: quoteForHTML}
	w.write(v, "\n")
	return w.String()
}

// Compact is the whole value as JSON without white space.
func (v Value) Compact() string {
	w := &itemWriter{quote: quote}
	w.write(v.KeepingNulls(), "")
	return w.String()
}

type itemWriter struct {
	strings.Builder
	indent string
	quote  func(string) string
}

func (w *itemWriter) write(v Value, newline string) {
	switch v.Kind {
	case Array:
		w.writeItems("[", "]", v, newline)
	case Object:
		w.writeItems("{", "}", v.WithoutNulls(), newline)
	case String:
		w.WriteString(w.quote(v.Text))
	case Null, Literal:
		w.WriteString(v.Java())
	}
}

func (w *itemWriter) writeItems(opening, closing string, v Value, newline string) {
	colon := ": "
	if w.indent == "" {
		colon = ":"
		newline = ""
	}
	w.WriteString(opening)
	for i, item := range v.Items {
		w.WriteString(newline + w.indent)
		if v.Kind == Object {
			w.WriteString(w.quote(item.Key) + colon)
		}
		w.write(item, newline+w.indent)
		if i < len(v.Items)-1 {
			w.WriteByte(',')
		} else {
			w.WriteString(newline)
		}
	}
	w.WriteString(closing)
}

func quoteForHTML(text string) string { return quoteEscaping(text, "<>&='\u2028\u2029", `\u%04x`) }

// quote escapes what JSON requires and nothing more, as Jackson does.
func quote(text string) string { return quoteEscaping(text, "", `\u%04X`) }

func quoteEscaping(text, also, format string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range text {
		if at := strings.IndexRune("\"\\\b\f\n\r\t", r); at >= 0 {
			b.WriteString(`\` + `"\bfnrt`[at:at+1])
		} else if r < ' ' || strings.ContainsRune(also, r) {
			fmt.Fprintf(&b, format, r)
		} else {
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
	return b.String()
}
