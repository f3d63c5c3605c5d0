package client

import (
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// refusal is a broker's error.
type refusal struct {
	code pb.ServerError
	text string
}

func refused(answer interface {
	GetError() pb.ServerError
	GetMessage() string
}) error {
	return refusal{answer.GetError(), answer.GetMessage()}
}

func (r refusal) Error() string {
	if r.text == "" && r.code == pb.ServerError_TopicNotFound {
		return r.code.String() + ": the topic does not exist, and the broker does not create it on first use"
	}
	return strings.TrimSuffix(r.code.String()+": "+r.text, ": ")
}

// isPassing goes by the text, which is all that the library keeps of a broker's error code.
func isPassing(err error) bool {
	for _, code := range []string{"ServiceNotReady", "TooManyRequests", "ProducerBlockedQuotaExceededError"} {
		if strings.HasPrefix(strings.TrimPrefix(err.Error(), "server error: "), code) {
			return true
		}
	}
	return false
}
