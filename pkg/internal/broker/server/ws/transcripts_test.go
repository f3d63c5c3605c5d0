package ws_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
)

// TestTranscripts plays what was recorded on Apache Pulsar. play.py, beside the files, describes their steps.
func TestTranscripts(t *testing.T) {
	paths := authtest.Must(filepath.Glob("../../../../../compat/websocket/transcripts/*.txt"))
	if len(paths) == 0 {
		t.Fatal("there are no transcripts")
	}
	steps := regexp.MustCompile(`(?m)^(\w.*)\n((?:\| .*\n)*)((?:~ .*\n)*)`)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			p := player{start(t, nil), map[string]*line{}}
			for _, step := range steps.FindAllStringSubmatch(strings.ReplaceAll(string(authtest.Must(os.ReadFile(path))), "\r", ""), -1) {
				want := step[2]
				mark := "| "
				got := ""
				if step[3] != "" {
					want = step[3]
					mark = "~ "
				}
				for _, result := range p.play(step[1]) {
					got += mark + result + "\n"
				}
				if got != want {
					t.Errorf("%s\n got:\n%swant:\n%s", step[1], got, want)
				}
			}
		})
	}
}

type player struct {
	rig
	lines map[string]*line
}

// line is a connection that is read all the time, since a read that times out would close it.
type line struct {
	client
	texts chan string
	ids   []string
}

func (p player) play(step string) (results []string) {
	words := append(strings.SplitN(step, " ", 3), "")
	verb := words[0]
	name := words[1]
	l := p.lines[words[1]]
	rest := regexp.MustCompile(`@\w+\.\d+`).ReplaceAllStringFunc(words[2], func(reference string) string {
		holder, number, _ := strings.Cut(reference[1:], ".")
		id := p.lines[holder].ids[authtest.Must(strconv.Atoi(number))-1]
		return map[bool]string{true: url.QueryEscape(id), false: id}[verb == "open"]
	})
	first, second, _ := strings.Cut(rest, " ")
	switch verb {
	case "open":
		return []string{strconv.Itoa(p.connect(name, rest))}
	case "send":
		l.send(rest)
	case "take", "sorted":
		count, _ := strconv.Atoi(rest)
		for range max(count, 1) {
			results = append(results, l.next(patience))
		}
		if verb == "sorted" {
			slices.Sort(results)
		}
	case "quiet":
		return slices.DeleteFunc(
			[]string{l.next(100 * time.Millisecond)},
			func(text string) bool { return text == "nothing" },
		)
	case "close":
		authtest.Must(0, l.conn.Close(websocket.StatusNormalClosure, ""))
	case "http":
		status, body := p.request(name, first, second)
		results = []string{strconv.Itoa(status)}
		if status == http.StatusOK && strings.HasPrefix(first, "/topics/") {
			results = append(results, masked(body))
		}
	case "await":
		p.await(name, first, second)
	default:
		p.Fatalf("unknown step: %s", step)
	}
	return results
}

func (p player) connect(name, path string) (status int) {
	c, status := p.dial(path)
	if c.conn == nil {
		return status
	}
	l := &line{client: c, texts: make(chan string, 100)}
	p.lines[name] = l
	go func() {
		defer close(l.texts)
		for _, text, err := c.conn.Read(p.Context()); err == nil; _, text, err = c.conn.Read(p.Context()) {
			l.texts <- string(text)
		}
	}()
	return status
}

func (l *line) next(within time.Duration) string {
	select {
	case text, ok := <-l.texts:
		if !ok {
			return "closed"
		}
		var m struct{ MessageID string }
		authtest.Must(0, json.Unmarshal([]byte(text), &m))
		l.ids = append(l.ids, m.MessageID)
		return masked(text)
	case <-time.After(within):
		return "nothing"
	}
}

func masked(text string) string {
	text = regexp.MustCompile(`"messageId":"[A-Z][^"]*`).ReplaceAllStringFunc(text, func(member string) string {
		const start = `"messageId":"`
		return start + readable(authtest.Must(base64.StdEncoding.DecodeString(member[len(start):])))
	})
	text = regexp.MustCompile(`((?:messageId|ORIGIN_MESSAGE_ID\w*)":")\d+:`).ReplaceAllString(text, "${1}L:")
	return regexp.MustCompile(`"(publishTime|errorMsg)":"(?:[^"\\]|\\.)+"`).ReplaceAllString(text, `"$1":"..."`)
}

func readable(id []byte) string {
	var fields []string
	for len(id) > 0 {
		number, _, tagSize := protowire.ConsumeTag(id)
		value, size := protowire.ConsumeVarint(id[tagSize:])
		if label := map[protowire.Number]string{2: "entry", 3: "partition", 4: "index", 6: "size"}[number]; label != "" {
			fields = append(fields, fmt.Sprintf("%s=%d", label, int64(value)))
		}
		id = id[tagSize+size:]
	}
	return strings.Join(fields, " ")
}
