package runner

import (
	"fmt"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// MaxStateBytes bounds one value of a function's state.
const MaxStateBytes = 4 << 20

// State is what a function's instances keep, and share. A value that is nil is absent.
type State interface {
	Get(key string) (*function.Value, error)
	// Change replaces a value with what comes of the old one, in one step.
	Change(key string, change func(old *function.Value) (*function.Value, error)) error
}

// MemoryState is a State that ends with the program.
type MemoryState struct {
	mu     sync.Mutex
	values map[string]*function.Value
}

// Get is State's.
func (s *MemoryState) Get(key string) (*function.Value, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[key], nil
}

// Change is State's.
func (s *MemoryState) Change(key string, change func(*function.Value) (*function.Value, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, err := change(s.values[key])
	if err != nil {
		return err
	}
	if s.values == nil {
		s.values = map[string]*function.Value{}
	}
	s.values[key] = value
	if value == nil {
		delete(s.values, key)
	}
	return nil
}

// stateRequest is what a Python instance asks of its state.
type stateRequest struct {
	Operation string `json:"operation"`
	Key       string `json:"key"`
	Data      []byte `json:"data"`
	Amount    int64  `json:"amount"`
}

type stateAnswer struct {
	Found bool   `json:"found"`
	Data  []byte `json:"data"`
	Error string `json:"error,omitzero"`
}

func (r stateRequest) answer(state State) stateAnswer {
	var value *function.Value
	var err error
	if r.Operation == "get" {
		value, err = state.Get(r.Key)
	} else {
		err = state.Change(r.Key, r.apply)
	}
	if err != nil {
		return stateAnswer{Error: err.Error()}
	}
	if value == nil {
		return stateAnswer{}
	}
	return stateAnswer{Found: true, Data: value.Data}
}

func (r stateRequest) apply(old *function.Value) (*function.Value, error) {
	switch r.Operation {
	case "put":
		return &function.Value{Data: r.Data}, nil
	case "add":
		sum, err := old.Plus(r.Amount)
		return &sum, err
	case "delete":
		return nil, nil
	}
	return nil, fmt.Errorf("there is no operation %q", r.Operation)
}
