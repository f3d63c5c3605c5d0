package output

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// mostColumns is the widest list of records that reads better across than down.
const mostColumns = 10

// Table is the value in aligned columns: a row for each record of a list, or else for each field, by its path.
func (v Value) Table() string {
	isRecord := func(item Value) bool { return item.Kind == Object }
	switch {
	case v.Kind == Array && !slices.ContainsFunc(v.Items, Value.isContainer):
		rows := make([][]string, len(v.Items))
		for i, item := range v.Items {
			rows[i] = []string{item.Java()}
		}
		return Columns([]string{"VALUE"}, rows)
	case !v.isContainer():
		return Columns([]string{"VALUE"}, [][]string{{v.Java()}})
	case len(v.Items) > 0 && !slices.ContainsFunc(v.Items, func(item Value) bool { return !isRecord(item) }):
		if header, rows := v.records(); len(header) > 1 && len(header) <= mostColumns {
			return Columns(header, rows)
		}
	}
	return Columns([]string{"KEY", "VALUE"}, v.fields("", nil))
}

func (v Value) isContainer() bool { return v.Kind == Array || v.Kind == Object }

// records has no header if an object's members nest, because that is a document and not a map of records.
func (v Value) records() (header []string, rows [][]string) {
	var keys []string
	for _, record := range v.Items {
		for _, member := range record.WithoutNulls().Items {
			if v.Kind == Object && member.Kind == Object || len(keys) > mostColumns {
				return nil, nil
			}
			if !slices.Contains(keys, member.Key) {
				keys = append(keys, member.Key)
			}
		}
	}
	if v.Kind == Object {
		header = []string{"KEY"}
	}
	for _, key := range keys {
		header = append(header, heading(key))
	}
	for _, record := range v.Items {
		var row []string
		if v.Kind == Object {
			row = append(row, record.Key)
		}
		for _, member := range record.Pick(keys...).Items {
			row = append(row, "")
			if member.Kind != Null {
				row[len(row)-1] = member.Java()
			}
		}
		rows = append(rows, row)
	}
	return header, rows
}

// heading makes MSG_RATE_IN of msgRateIn, so that a header has as many words as a row.
func heading(key string) string {
	var b strings.Builder
	for i, r := range key {
		if last, _ := utf8.DecodeLastRuneInString(key[:i]); unicode.IsUpper(r) && unicode.IsLower(last) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToUpper(r))
	}
	return b.String()
}

func (v Value) fields(prefix string, rows [][]string) [][]string {
	for i, item := range v.Items {
		path := prefix + item.Key
		if v.Kind == Array {
			path = prefix + strconv.Itoa(i)
		}
		switch {
		case item.Kind == Null:
		case item.Kind == Object && len(item.Items) > 0 || slices.ContainsFunc(item.Items, Value.isContainer):
			rows = item.fields(path+".", rows)
		default:
			rows = append(rows, []string{path, item.Java()})
		}
	}
	return rows
}
