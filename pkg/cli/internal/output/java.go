package output

import "strings"

// Pretty is JSON as Pulsar's tools indent it: "key" : value, arrays on one line, and no null members.
func (v Value) Pretty() string {
	var b strings.Builder
	v.writePretty(&b, "\n")
	return b.String()
}

func (v Value) writePretty(b *strings.Builder, newline string) {
	switch v.Kind {
	case Array:
		b.WriteString("[ ")
		for i, item := range v.Items {
			item.writePretty(b, newline)
			if i < len(v.Items)-1 {
				b.WriteByte(',')
			}
			b.WriteByte(' ')
		}
		b.WriteByte(']')
	case Object:
		members := v.WithoutNulls().Items
		if len(members) == 0 {
			b.WriteString("{ }")
			return
		}
		opening := "{"
		for _, member := range members {
			b.WriteString(opening + newline + "  " + quote(member.Key) + " : ")
			member.writePretty(b, newline+"  ")
			opening = ","
		}
		b.WriteString(newline + "}")
	case String:
		b.WriteString(quote(v.Text))
	case Null, Literal:
		b.WriteString(v.Java())
	}
}

// Java is the value as Java's toString gives it: [a, b] and {k=v, l=w}.
func (v Value) Java() string {
	switch v.Kind {
	case Null:
		return "null"
	case Array:
		return "[" + v.javaItems() + "]"
	case Object:
		return "{" + v.javaItems() + "}"
	default:
		return v.Text
	}
}

// JavaObject is an object as the toString of one of Pulsar's classes gives it: Class(k=v, l=w).
func (v Value) JavaObject(class string) string { return class + "(" + v.javaItems() + ")" }

func (v Value) javaItems() string {
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		items[i] = item.Java()
		if v.Kind == Object {
			items[i] = item.Key + "=" + items[i]
		}
	}
	return strings.Join(items, ", ")
}
