package cmdline

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// usageError is a command line that cannot be run.
type usageError string

func (e usageError) Error() string { return string(e) }

// Usagef returns an error about the command line.
func Usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// IsUsage reports whether an error is about the command line.
func IsUsage(err error) bool {
	_, ok := errors.AsType[usageError](err)
	return ok
}

// Quote puts a user's word in a message, in single quotes and on one line.
func Quote(word string) string {
	quoted := strconv.Quote(word)
	return "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + "'"
}
