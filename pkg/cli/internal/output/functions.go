package output

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// ComponentConfig prints the settings of a function, a source or a sink.
func (p Printer) ComponentConfig(config Value) error {
	inputs := config.Field("inputSpecs").Each(func(spec Value) Value {
		return spec.With("isRegexPattern", spec.Field("regexPattern")).
			Pick("schemaType", "serdeClassName", "isRegexPattern",
				"schemaProperties", "consumerProperties", "receiverQueueSize", "cryptoConfig", "poolMessages")
	})
	return p.Gson(config.With("inputSpecs", inputs))
}

// FunctionState prints one value of a function's state. Bytes are a list of Java's signed numbers.
func (p Printer) FunctionState(state Value) error {
	if encoded := state.Field("byteValue"); encoded.Kind == String {
		data, err := base64.StdEncoding.DecodeString(encoded.Text)
		if err != nil {
			return err
		}
		numbers := ArrayOf()
		for _, b := range data {
			numbers.Items = append(numbers.Items, Number(int64(int8(b))))
		}
		state = state.With("byteValue", numbers)
	}
	return p.Gson(state)
}

// Wrap breaks text at spaces into lines of at most the width. A longer word stays whole.
func Wrap(text string, width int) string {
	var b strings.Builder
	used := 0
	for word := range strings.SplitSeq(strings.TrimLeft(text, " "), " ") {
		switch size := utf8.RuneCountInString(word); {
		case used == 0:
			used = size
		case used+1+size > width:
			b.WriteByte('\n')
			used = size
		default:
			b.WriteByte(' ')
			used += 1 + size
		}
		b.WriteString(word)
	}
	return b.String()
}
