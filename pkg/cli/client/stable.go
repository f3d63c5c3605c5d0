package client

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// stabilize comes before anything is given stderr. --stable also changes routing, batching and the order of partitions.
func (s *session) stabilize() (err error) {
	s.isStable, err = cmdline.IsStable(s.flags.stable, home.Env(s.Env).Get("PULSAR_STABLE"))
	if s.isStable {
		s.Stderr = output.StableWriter{Out: s.Stderr}
	}
	return err
}

// consumerName is empty unless it is fixed, since nobody could tell five random letters from a user's name.
func (s *session) consumerName() string {
	if s.isStable {
		return output.StableName
	}
	return ""
}

func (f *formatter) publishTime(m *messaging.Message) int64 {
	if f.isStable {
		return 0
	}
	return m.PublishTime
}

// producer knows a name that a broker made up by its form: CLUSTER-NUMBER-NUMBER.
func (f *formatter) producer(m *messaging.Message) []byte {
	if !f.isStable {
		return m.Producer
	}
	isNumber := func(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
	parts := strings.Split(string(m.Producer), "-")
	if len(parts) > 2 && isNumber(parts[len(parts)-1]) && isNumber(parts[len(parts)-2]) {
		return []byte(output.StableName)
	}
	return m.Producer
}
