package runner

import (
	"encoding/binary"
	"errors"
	"strings"
)

// This file reads as much of a class file as says what the class extends and implements.
// Chapter 4 of the Java Virtual Machine Specification has the format, and 4.7.9.1 the grammar of signatures.

var errMalformedClass = errors.New("it is not a well-formed class file")

// javaClass has the names of a class's type variables, and its supertypes, which may use them.
type javaClass struct {
	variables  []string
	supertypes []javaType
}

// classReader gives zeros once the data has run out, and remembers that.
type classReader struct {
	data    []byte
	isShort bool
	// texts and classes are the constants of those kinds. A class is the index of its name.
	texts   map[int]string
	classes map[int]int
}

func (r *classReader) take(size int) []byte {
	if size < 0 || size > len(r.data) {
		r.isShort = true
		r.data = nil
		return make([]byte, 4)
	}
	taken := r.data[:size]
	r.data = r.data[size:]
	return taken
}

func (r *classReader) u2() int { return int(binary.BigEndian.Uint16(r.take(2))) }

func (r *classReader) u4() int { return int(binary.BigEndian.Uint32(r.take(4))) }

// The tags of the constants that are not simply skipped.
const (
	textTag   = 1
	longTag   = 5
	doubleTag = 6
	classTag  = 7
)

func (r *classReader) readConstants() {
	sizeOfTag := map[byte]int{3: 4, 4: 4, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}
	count := r.u2()
	for index := 1; index < count && !r.isShort; index++ {
		switch tag := r.take(1)[0]; tag {
		case textTag:
			r.texts[index] = string(r.take(r.u2()))
		case classTag:
			r.classes[index] = r.u2()
		case longTag, doubleTag:
			r.take(8)
			index++ // These take two places.
		default:
			r.take(sizeOfTag[tag])
			r.isShort = r.isShort || sizeOfTag[tag] == 0
		}
	}
}

func (r *classReader) class() javaType {
	return javaType{name: strings.ReplaceAll(r.texts[r.classes[r.u2()]], "/", ".")}
}

// signature reads a list of attributes, and returns the one that is a signature, if any is.
func (r *classReader) signature() (signature string) {
	for count := r.u2(); count > 0 && !r.isShort; count-- {
		name := r.texts[r.u2()]
		content := r.take(r.u4())
		if name == "Signature" && len(content) == 2 {
			signature = r.texts[int(binary.BigEndian.Uint16(content))]
		}
	}
	return signature
}

func (r *classReader) skipMembers() {
	for count := r.u2(); count > 0 && !r.isShort; count-- {
		r.take(6) // The flags, the name and the descriptor.
		r.signature()
	}
}

func parseClass(data []byte) (javaClass, error) {
	r := &classReader{data: data, texts: map[int]string{}, classes: map[int]int{}}
	if string(r.take(4)) != "\xca\xfe\xba\xbe" {
		return javaClass{}, errMalformedClass
	}
	r.take(4) // The version.
	r.readConstants()
	r.take(4) // The flags, and the class's own name.
	raw := javaClass{supertypes: []javaType{r.class()}}
	for count := r.u2(); count > 0 && !r.isShort; count-- {
		raw.supertypes = append(raw.supertypes, r.class())
	}
	r.skipMembers() // The fields.
	r.skipMembers() // The methods.
	signature := r.signature()
	if r.isShort {
		return javaClass{}, errMalformedClass
	}
	if signature == "" {
		return raw, nil
	}
	return parseSignature(signature)
}

// signatureReader empties its text at a mistake, so that every loop ends.
type signatureReader struct {
	text        string
	isMalformed bool
}

func parseSignature(text string) (class javaClass, err error) {
	r := &signatureReader{text: text}
	if r.accept("<") {
		for !r.isMalformed && !r.accept(">") {
			class.variables = append(class.variables, r.until(":"))
			for r.accept(":") {
				if !strings.HasPrefix(r.text, ":") {
					r.javaType() // A bound.
				}
			}
		}
	}
	for r.text != "" {
		class.supertypes = append(class.supertypes, r.javaType())
	}
	if r.isMalformed {
		return javaClass{}, errMalformedClass
	}
	return class, nil
}

func (r *signatureReader) accept(prefix string) (found bool) {
	r.text, found = strings.CutPrefix(r.text, prefix)
	return found
}

// until returns the name that comes before one of the characters.
func (r *signatureReader) until(characters string) string {
	end := strings.IndexAny(r.text, characters)
	if end <= 0 {
		*r = signatureReader{isMalformed: true}
		return ""
	}
	name := r.text[:end]
	r.text = r.text[end:]
	return name
}

// javaType names an array as Class.forName does, and reads a wildcard as its bound.
func (r *signatureReader) javaType() javaType {
	switch {
	case r.accept("*"):
		return javaType{name: "java.lang.Object"}
	case r.accept("+"), r.accept("-"):
		return r.javaType()
	case r.accept("T"):
		variable := javaType{name: r.until(";"), isVariable: true}
		r.accept(";")
		return variable
	case r.accept("["):
		return r.array()
	case r.accept("L"):
		return r.classType()
	}
	*r = signatureReader{isMalformed: true}
	return javaType{}
}

func (r *signatureReader) array() javaType {
	for _, primitive := range strings.Split("BCDFIJSZ", "") {
		if r.accept(primitive) {
			return javaType{name: "[" + primitive}
		}
	}
	element := r.javaType()
	switch {
	case element.isVariable:
		return javaType{name: "[Ljava.lang.Object;"}
	case strings.HasPrefix(element.name, "["):
		return javaType{name: "[" + element.name}
	}
	return javaType{name: "[L" + element.name + ";"}
}

func (r *signatureReader) classType() (t javaType) {
	for !r.isMalformed {
		t.name += strings.ReplaceAll(r.until("<.;"), "/", ".")
		t.arguments = nil
		if r.accept("<") {
			for !r.isMalformed && !r.accept(">") {
				t.arguments = append(t.arguments, r.javaType())
			}
		}
		if !r.accept(".") {
			r.accept(";")
			break
		}
		t.name += "$" // An inner class of a generic one.
	}
	return t
}
