package client

import (
	"net/url"

	"github.com/apache/pulsar-client-go/pulsar/log"
)

// logger prints nothing. It hands the library's log to a tap, with the error and the address that each line is about.
type logger struct {
	tap     *tap
	cause   error
	address *url.URL
}

func (l logger) SubLogger(fields log.Fields) log.Logger {
	if address, ok := fields["remote_addr"].(*url.URL); ok {
		l.address = address
	}
	return l
}

func (l logger) WithError(err error) log.Entry {
	l.cause = err
	return l
}

func (l logger) WithFields(log.Fields) log.Entry { return l }
func (l logger) WithField(string, any) log.Entry { return l }

func (logger) Infof(string, ...any) {}
func (l logger) Debug(args ...any)  { l.line(args) }
func (l logger) Info(args ...any)   { l.line(args) }
func (l logger) Warn(args ...any)   { l.line(args) }
func (l logger) Error(args ...any)  { l.line(args) }

func (l logger) Debugf(format string, args ...any) { l.tap.hear(l, format, args) }
func (l logger) Warnf(format string, args ...any)  { l.tap.hear(l, format, args) }
func (l logger) Errorf(format string, args ...any) { l.tap.hear(l, format, args) }

func (l logger) line(args []any) {
	if len(args) > 0 {
		text, _ := args[0].(string)
		l.tap.hear(l, text, args[1:])
	}
}
