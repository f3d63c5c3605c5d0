package web

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// controlAnswerPatience is how long a client has to take the answer to a control.
const controlAnswerPatience = time.Second

// Controls are the test controls of the broker. The zero Topic stands for all topics.
type Controls interface {
	Advance(time.Duration) error
	DropConnections(names.Topic) error
	FailPublishes(names.Topic, int) error
	DelayReceipts(names.Topic, time.Duration) error
	LoseReceipts(names.Topic, int) error
	Restart() error
	Reset() (api.ResetResult, error)
	// Go runs work in a goroutine that may outlive this server, and that the broker waits for.
	Go(work func())
}

// controlQuery is the parameters of a control.
type controlQuery struct {
	topic  names.Topic
	count  int
	length time.Duration
}

func (s *Server) mountControls() {
	s.onControl("advance", func(q controlQuery) (any, error) {
		return nil, s.Controls.Advance(q.length)
	}, "length")
	s.onControl("drop-connections", func(q controlQuery) (any, error) {
		return nil, s.Controls.DropConnections(q.topic)
	}, "topic")
	s.onControl("fail-publishes", func(q controlQuery) (any, error) {
		return nil, s.Controls.FailPublishes(q.topic, q.count)
	}, "count", "topic")
	s.onControl("delay-receipts", func(q controlQuery) (any, error) {
		return nil, s.Controls.DelayReceipts(q.topic, q.length)
	}, "length", "topic")
	s.onControl("lose-receipts", func(q controlQuery) (any, error) {
		return nil, s.Controls.LoseReceipts(q.topic, q.count)
	}, "count", "topic")
	s.onControl("restart", func(controlQuery) (any, error) { return nil, s.Controls.Restart() })
	s.onControl("reset", func(controlQuery) (any, error) { return s.Controls.Reset() })
}

// onControl mounts a control. It runs outside the server, on a connection that is taken from that, because a restart
// closes the server and waits for its handlers, and any other control may be waiting for a restart.
func (s *Server) onControl(name string, run func(controlQuery) (any, error), parameters ...string) {
	s.mount("POST", auth.SuperUser, func(r *request) (any, error) {
		if err := s.checkControlsOn(); err != nil {
			return nil, err
		}
		query, err := r.controlQuery(parameters)
		if err != nil {
			return nil, err
		}
		if body, err := r.anyBody(); err != nil {
			return nil, err
		} else if len(body) > 0 && string(body) != "null" {
			return nil, api.Refuse(http.StatusBadRequest, "A control takes no body: its parameters go in the query")
		}
		conn, _, err := http.NewResponseController(r.response).Hijack()
		if err != nil {
			return nil, fmt.Errorf("take over the connection: %w", err)
		}
		s.Controls.Go(func() {
			result, err := run(query)
			s.answerControl(conn, r.Request, result, err)
		})
		return emptyOK{}, nil
	}, api.ControlsPath+name)
}

func (s *Server) checkControlsOn() error {
	switch {
	case s.Controls != nil:
		return nil
	case s.Engine.Settings().TestControls:
		return api.NotAllowed(
			"An in-process broker ends with its command, so testControlsEnabled has no effect on it: " +
				"use 'pulsar-daemon run'",
		)
	}
	return api.NotAllowed("The test controls are off: " +
		"start the broker with testControlsEnabled=true, or use 'pulsar-daemon run'")
}

// controlQuery refuses a parameter that the control does not take: a misspelt topic would widen a fault to all.
func (r *request) controlQuery(parameters []string) (q controlQuery, err error) {
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return q, api.Refuse(http.StatusBadRequest, "The query is malformed: %v", err)
	}
	for name, values := range given {
		if !slices.Contains(parameters, name) {
			return q, api.Refuse(http.StatusBadRequest, "This control has no parameter %q; it takes [%s]",
				name, strings.Join(parameters, ", "))
		}
		if len(values) > 1 {
			return q, api.Refuse(http.StatusBadRequest, "The %s is given more than once", name)
		}
	}
	if slices.Contains(parameters, "count") {
		q.count, err = strconv.Atoi(given.Get("count"))
		if err != nil {
			return q, api.Refuse(http.StatusBadRequest, "The count is not a whole number: %q", given.Get("count"))
		}
	}
	if slices.Contains(parameters, "length") {
		q.length, err = time.ParseDuration(given.Get("length"))
		if err != nil {
			return q, api.Refuse(http.StatusBadRequest, "The length is not one such as 500ms, 30s or 24h: %q",
				given.Get("length"))
		}
	}
	if given.Has("topic") {
		q.topic, err = names.ParseTopic(given.Get("topic"))
	}
	return q, err
}

func (s *Server) answerControl(conn net.Conn, r *http.Request, result any, err error) {
	answer := &recordedAnswer{header: http.Header{}}
	if err == nil {
		err = writeResult(answer, r, result)
	}
	if err != nil {
		s.writeError(answer, r, err)
	}
	response := http.Response{
		ProtoMajor:    1,
		ProtoMinor:    1,
		StatusCode:    answer.status,
		Header:        answer.header,
		ContentLength: int64(answer.Len()),
		Body:          io.NopCloser(answer),
		Close:         true,
	}
	var whole bytes.Buffer
	_ = response.Write(&whole) // A buffer takes everything.
	// A client that has gone needs no answer.
	_ = conn.SetDeadline(time.Now().Add(controlAnswerPatience))
	_, _ = conn.Write(whole.Bytes())
	_ = conn.Close()
}

// recordedAnswer is an http.ResponseWriter that only keeps what it is given.
type recordedAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *recordedAnswer) Header() http.Header    { return a.header }
func (a *recordedAnswer) WriteHeader(status int) { a.status = status }
