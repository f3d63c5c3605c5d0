package client

import (
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// stabilize comes before anything is given stderr. What else --stable changes is in the router, the stream and the order of feeds.
func (s *session) stabilize() (err error) {
	if s.isStable, err = cmdline.IsStable(s.flags.stable, home.Env(s.Env).Get("PULSAR_STABLE")); s.isStable {
		s.Stderr = output.StableWriter{Out: s.Stderr}
	}
	return err
}

func (f formatter) publishTime(message pulsar.Message) time.Time {
	if f.isStable {
		return time.UnixMilli(0).UTC()
	}
	return message.PublishTime()
}

// producer knows a name that a broker made up by its form: CLUSTER-NUMBER-NUMBER.
func (f formatter) producer(message pulsar.Message) string {
	if !f.isStable {
		return message.ProducerName()
	}
	isNumber := func(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
	if parts := strings.Split(message.ProducerName(), "-"); len(parts) > 2 && isNumber(parts[len(parts)-1]) && isNumber(parts[len(parts)-2]) {
		return output.StableName
	}
	return message.ProducerName()
}
