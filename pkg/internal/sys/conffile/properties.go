package conffile

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// This file has the syntax of java.util.Properties. The libraries for it differ from Java at continued lines
// and empty keys.

const blanks = " \t\f"

// parseProperties takes lines that end in LF alone.
func parseProperties(text string) (map[string]string, error) {
	values := map[string]string{}
	var entry strings.Builder
	number := 0
	for line := range strings.SplitSeq(text+"\n", "\n") { // The empty line at the end closes an entry that is continued.
		number++
		line = strings.TrimLeft(line, blanks)
		if entry.Len() == 0 && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		if isContinued(line) {
			entry.WriteString(line[:len(line)-1])
			continue
		}
		entry.WriteString(line)
		key, value, err := splitEntry(entry.String())
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		values[key] = strings.TrimSpace(value)
		entry.Reset()
	}
	return values, nil
}

// isContinued reports whether a line ends in a backslash that is not escaped itself.
func isContinued(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// splitEntry ends the key at the first blank, = or : that is not escaped.
func splitEntry(entry string) (key, value string, err error) {
	end := 0
	for end < len(entry) && !strings.Contains(blanks+"=:", entry[end:end+1]) {
		if entry[end] == '\\' {
			end++
		}
		end++
	}
	value = strings.TrimLeft(entry[end:], blanks)
	if strings.HasPrefix(value, "=") || strings.HasPrefix(value, ":") {
		value = value[1:]
	}
	key, err = unescape(entry[:end])
	if err != nil {
		return "", "", err
	}
	value, err = unescape(value)
	return key, value, err
}

// unescape works in UTF-16, since two \u escapes may be the halves of one character.
func unescape(text string) (string, error) {
	if !strings.Contains(text, `\`) {
		return text, nil
	}
	var units []uint16
	for rest := []rune(text); len(rest) > 0; {
		char := rest[0]
		rest = rest[1:]
		switch {
		case char != '\\' || len(rest) == 0:
			units = utf16.AppendRune(units, char)
		case rest[0] == 'u':
			digits := string(rest[1:min(5, len(rest))])
			unit, err := strconv.ParseUint(digits, 16, 16)
			if err != nil || len(digits) != 4 {
				return "", fmt.Errorf(`\u needs four hexadecimal digits; write a backslash as %s`, `\\`)
			}
			units = append(units, uint16(unit))
			rest = rest[5:]
		default:
			char = rest[0]
			if at := strings.IndexRune("tnrf", char); at >= 0 {
				char = rune("\t\n\r\f"[at])
			}
			units = utf16.AppendRune(units, char)
			rest = rest[1:]
		}
	}
	return string(utf16.Decode(units)), nil
}

// AsValue fits text that is in the syntax of properties into one entry: it escapes each line end that is not continued,
// and drops a last backslash, which would take in the next line. It also returns what the entry then reads as.
func AsValue(text string) (written, read string, err error) {
	var entry strings.Builder
	lines := strings.Split(lineEnds(strings.TrimSpace(text)), "\n")
	for i, line := range lines {
		switch isLast := i == len(lines)-1; {
		case isLast && isContinued(line):
			line = line[:len(line)-1]
		case isContinued(line):
			line += "\n"
		case !isLast:
			line += `\n`
		}
		entry.WriteString(line)
	}
	values, err := parseProperties("key=" + entry.String())
	return entry.String(), values["key"], err
}

func lineEnds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// Escape returns what to write after a key's = so that the entry reads as this very text, such as a path on Windows.
func Escape(text string) string {
	return strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace(text)
}
