package admin

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
)

// printer shows the body of an answer. Pulsar's tool chooses by the Java type of the result, so each row names its own.
type printer func(out output.Printer, body []byte) error

// parsed makes a printer of a function that takes JSON.
func parsed(show func(output.Printer, output.Value) error) printer {
	return func(out output.Printer, body []byte) error {
		value, err := output.Parse(body)
		if err != nil {
			return err
		}
		return show(out, value)
	}
}

// asJSON is for numbers, booleans, enums, Java sets and objects. An empty answer is null.
func asJSON(out output.Printer, body []byte) error { return parsed(output.Printer.JSON)(out, body) }

// asDocument is asJSON for a document whose fields depend on the version.
func asDocument(kind output.Document) printer {
	return parsed(func(out output.Printer, doc output.Value) error { return out.Versioned(kind, doc) })
}

// asSorted is for a list in no order, an item a line.
func asSorted(out output.Printer, body []byte) error {
	return parsed(func(out output.Printer, list output.Value) error { return out.Set(list.Items) })(out, body)
}

// asMap is for a Java map, an entry a line.
func asMap(out output.Printer, body []byte) error {
	return asMapOf(output.Value.Java)(out, body)
}

// asMessage prints a line of our own, whatever the answer was.
func asMessage(line string) printer {
	return func(out output.Printer, _ []byte) error { return out.Line(line) }
}

func printNames(out output.Printer, list []string) error { return out.Set(output.Texts(list).Items) }

// asLines is for a list whose order means something, an item a line.
func asLines(out output.Printer, body []byte) error {
	return parsed(func(out output.Printer, list output.Value) error { return out.List(list.Items) })(out, body)
}

// asText is for a Java string, which the broker sends without quotes.
func asText(out output.Printer, body []byte) error { return out.Result(output.Text(string(body))) }

// asGson is for the few documents that Pulsar's tool indents in another style.
func asGson(out output.Printer, body []byte) error { return parsed(output.Printer.Gson)(out, body) }

// asField prints one member of an object.
func asField(key string) printer {
	return parsed(func(out output.Printer, object output.Value) error { return out.Result(object.Field(key)) })
}

// asMapOf is asMap for values that are objects of a Java class.
func asMapOf(format func(output.Value) string) printer {
	return parsed(func(out output.Printer, entries output.Value) error { return out.Map(entries, format) })
}

// asVerbatim prints the answer as a line, in every version's form.
func asVerbatim(out output.Printer, body []byte) error { return out.Line(string(body)) }

// asResult is asMessage for the messages that Pulsar 2.9 put in quotes.
func asResult(line string) printer {
	return func(out output.Printer, _ []byte) error { return out.Result(output.Text(line)) }
}

// asEnumName prints an enum bare and in upper case, and an unset one as null.
func asEnumName(out output.Printer, body []byte) error {
	return parsed(func(out output.Printer, value output.Value) error {
		if value.Kind == output.Null {
			return out.JSON(value)
		}
		return out.Line(strings.ToUpper(value.Text))
	})(out, body)
}
