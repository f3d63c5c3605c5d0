package schema

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"
)

// fingerprint is the same for two Avro schemas that differ only in white space, the order of keys,
// documentation and aliases.
// It is the zero value for what is no Avro schema.
type fingerprint [sha256.Size]byte

func fingerprintOf(data []byte) fingerprint {
	root, err := parseAvro(data)
	if err != nil {
		return fingerprint{}
	}
	var text bytes.Buffer
	root.walk(map[*avroType]bool{}, func(t *avroType) {
		fmt.Fprintf(&text, "%s %q %q %s", t.kind, t.fullName, t.symbols, canonical(t.details))
		for _, field := range t.fields {
			fmt.Fprintf(&text, " field %q %q %s", field.name, field.of.fullName, canonical(field.details))
		}
		for _, child := range t.children {
			fmt.Fprintf(&text, " child %q", child.fullName)
		}
		text.WriteByte('\n')
	})
	return sha256.Sum256(text.Bytes())
}

// canonical writes the keys in order at every level, and each string with the same escapes.
func canonical(object avroObject) []byte {
	values := make(map[string]any, len(object))
	for key, data := range object {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var value any
		_ = decoder.Decode(&value) // The parser has read it as JSON.
		values[key] = value
	}
	text, _ := json.Marshal(values) // They came from JSON.
	return text
}

// memo keeps a version's fingerprint once it has been needed.
type memo struct {
	once sync.Once
	sum  fingerprint
}

func (v Version) fingerprint() fingerprint {
	if v.memo == nil {
		return fingerprintOf(v.Data)
	}
	v.memo.once.Do(func() { v.memo.sum = fingerprintOf(v.Data) })
	return v.memo.sum
}

// Memoize makes Find parse each version only once, however often it is called. It changes the history,
// so it is for one that is not shared yet.
func (h History) Memoize() {
	for i := range h {
		if h[i].memo == nil {
			h[i].memo = new(memo)
		}
	}
}
