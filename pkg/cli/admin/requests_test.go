package admin

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/shlex"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// TestRequests replays command lines against a recorder.
// Each file in testdata/requests has steps, and then the files that they read.
//
//	answer END BODY   in the next step, a request whose path ends so gets this body; any other is refused
//	unordered         the lines of the next step's result are compared in any order
//	$ WORDS           the arguments of pulsar-admin
//	| LINE            each request that it sends, and then its stdout
//	! TEXT            a part of its stderr
//	? 1               its exit code, if it fails before any request
func TestRequests(t *testing.T) {
	files, err := filepath.Glob("testdata/requests/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no steps found: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			t.Chdir(t.TempDir())
			for _, f := range archive.Files {
				writeFile(t, f.Name, string(f.Data))
			}
			broker := &recorder{}
			server := httptest.NewServer(broker)
			defer server.Close()
			for _, s := range parseSteps(t, string(archive.Comment)) {
				s.check(t, broker, server.URL)
			}
		})
	}
}

type step struct {
	line         int
	answers      [][2]string
	isUnordered  bool
	args         []string
	want, stderr []string
}

func parseSteps(t *testing.T, text string) (steps []*step) {
	t.Helper()
	next := &step{}
	for i, line := range strings.Split(text, "\n") {
		switch mark, rest, _ := strings.Cut(line, " "); mark {
		case "", "#":
		case "answer":
			end, body, _ := strings.Cut(rest, " ")
			next.answers = append(next.answers, [2]string{end, body})
		case "unordered":
			next.isUnordered = true
		case "$":
			args, err := shlex.Split(rest)
			if err != nil {
				t.Fatalf("line %d: %v", i+1, err)
			}
			next.line = i + 1
			next.args = args
			steps = append(steps, next)
			next = &step{}
		case "|", "?":
			steps[len(steps)-1].want = append(steps[len(steps)-1].want, line)
		case "!":
			steps[len(steps)-1].stderr = append(steps[len(steps)-1].stderr, rest)
		default:
			t.Fatalf("line %d starts with %q", i+1, mark)
		}
	}
	return steps
}

func (s *step) check(t *testing.T, broker *recorder, address string) {
	t.Helper()
	broker.prepare(s.answers)
	result := run(t, append([]string{"--admin-url", address}, s.args...)...)
	requests, wasRefused := broker.seen()
	var got []string
	for line := range strings.Lines(requests + strings.TrimRight(result.stdout, "\n")) {
		if line != "\n" {
			line = " " + line
		}
		got = append(got, "|"+strings.TrimSuffix(line, "\n"))
	}
	if requests == "" && result.code != 0 {
		got = append(got, fmt.Sprint("? ", result.code))
	}
	if s.isUnordered {
		slices.Sort(got)
		slices.Sort(s.want)
	}
	if !slices.Equal(got, s.want) {
		t.Errorf("line %d: %q\ngot:\n%s\nwant:\n%s\nstderr: %s",
			s.line, s.args, strings.Join(got, "\n"), strings.Join(s.want, "\n"), result.stderr)
	}
	if wasRefused && result.code != 1 {
		t.Errorf("line %d: exit code %d after a refusal", s.line, result.code)
	}
	for _, text := range s.stderr {
		if !strings.Contains(result.stderr, text) {
			t.Errorf("line %d: stderr is %q, which lacks %q", s.line, result.stderr, text)
		}
	}
}

// recorder writes down each request in a form that does not depend on the client's library.
type recorder struct {
	mu         sync.Mutex
	answers    [][2]string
	requests   string
	hasRefused bool
}

func (r *recorder) prepare(answers [][2]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers = answers
	r.requests = ""
	r.hasRefused = false
}

func (r *recorder) seen() (requests string, hasRefused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests, r.hasRefused
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := plainPath(request.URL)
	r.requests += request.Method + " " + path + plainQuery(request.URL) + plainBody(request) + "\n"
	at := slices.IndexFunc(r.answers, func(answer [2]string) bool { return strings.HasSuffix(path, answer[0]) })
	if at < 0 {
		r.hasRefused = true
		http.Error(w, `{"reason":"recorded"}`, http.StatusPreconditionFailed)
		return
	}
	_, _ = io.WriteString(w, r.answers[at][1])
}

func plainPath(u *url.URL) string {
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		text, _ := url.PathUnescape(segment) // The server has parsed it.
		segments[i] = strings.ReplaceAll(text, "/", "%2F")
		if millis, err := strconv.ParseInt(text, 10, 64); err == nil &&
			time.Since(time.UnixMilli(millis)).Abs() < 24*time.Hour {
			segments[i] = "<now>"
		}
	}
	return strings.Join(segments, "/")
}

func plainQuery(u *url.URL) (text string) {
	query := u.Query()
	separator := "?"
	for _, key := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[key] {
			text = text + separator + key + "=" + value
			separator = "&"
		}
	}
	return text
}

func plainBody(request *http.Request) string {
	kind, params, _ := mime.ParseMediaType(request.Header.Get("Content-Type")) // A GET has none.
	if !strings.HasPrefix(kind, "multipart/") {
		body, _ := io.ReadAll(request.Body) // A short body shows in the comparison.
		return strings.TrimSuffix(" "+canonical(body), " ")
	}
	var fields []string
	for form := multipart.NewReader(request.Body, params["boundary"]); ; {
		part, err := form.NextPart()
		if err != nil {
			return strings.Join(slices.Sorted(slices.Values(fields)), "")
		}
		data, _ := io.ReadAll(part)
		fields = append(fields, "\n  "+part.FormName()+": "+canonical(data))
	}
}

func canonical(body []byte) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if json.Valid(body) && decoder.Decode(&value) == nil {
		text, _ := api.Marshal(plain(value)) // It was JSON a moment ago.
		return regexp.MustCompile(`"(batchIndex":-1|batchSize":0|excluded":false),`).ReplaceAllString(string(text), "")
	}
	if len(body) < 200 && !bytes.ContainsFunc(body, func(r rune) bool { return r < ' ' || r > '~' }) {
		return string(body)
	}
	return fmt.Sprintf("%d bytes, sha256 %.6x", len(body), sha256.Sum256(body))
}

// plain drops null fields and the spelling of numbers, which a broker reads alike.
func plain(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			value[key] = plain(item)
			if item == nil {
				delete(value, key)
			}
		}
	case []any:
		for i, item := range value {
			value[i] = plain(item)
		}
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return json.Number(strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
	return value
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
