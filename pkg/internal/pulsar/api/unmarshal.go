package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strconv"
)

// maxCoercions bounds the passes over one body.
const maxCoercions = 64

// Unmarshal decodes a request's body, and refuses a malformed one with status 400. Unknown fields are ignored.
// As in Pulsar, a number or a boolean may stand in quotes, and text may be given as either: scripts send both.
func Unmarshal(body []byte, into any) error {
	for pass := 0; ; pass++ {
		err := json.Unmarshal(body, into)
		mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
		switch {
		case err == nil || StatusOf(err) != 0:
			return err
		case !isMismatch:
			return Refuse(http.StatusBadRequest, "Malformed JSON: %v", err)
		}
		if body = coerce(body, mismatch); body == nil || pass == maxCoercions {
			return Refuse(http.StatusBadRequest, "Malformed JSON: %s cannot be %s", cmp.Or(mismatch.Field, "the body"), mismatch.Value)
		}
	}
}

// coerce adds or removes the quotes of the scalar that ends at the mismatch. It returns nil if that would not help.
func coerce(body []byte, mismatch *json.UnmarshalTypeError) []byte {
	head, tail := body[:min(int(mismatch.Offset), len(body))], body[min(int(mismatch.Offset), len(body)):]
	switch kind := mismatch.Type.Kind(); {
	case mismatch.Value == "string" && kind >= reflect.Bool && kind <= reflect.Float64:
		inner := bytes.TrimSuffix(head, []byte(`"`))
		if start := bytes.LastIndexByte(inner, '"'); start >= 0 && isScalar(inner[start+1:]) {
			return slices.Concat(inner[:start], inner[start+1:], tail)
		}
	case (mismatch.Value == "number" || mismatch.Value == "bool") && kind == reflect.String:
		if start := bytes.LastIndexAny(head, ":,[ \t\r\n") + 1; isScalar(head[start:]) {
			return slices.Concat(head[:start], []byte(strconv.Quote(string(head[start:]))), tail)
		}
	}
	return nil
}

func isScalar(text []byte) bool {
	return json.Valid(text) && (json.Unmarshal(text, new(float64)) == nil || json.Unmarshal(text, new(bool)) == nil) && string(text) != "null"
}
