package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

// plausible returns a command line with a value for all that the command requires.
func plausible(path []string, command *cmdline.Command) []string {
	samples := map[string]string{
		"tenant/namespace":            "a/b",
		"tenant/cluster":              "a/b",
		"--namespace":                 "a/b",
		"k=v,l=w":                     "min_limit=1,usage_threshold=80",
		"--source-file":               "setup.yaml",
		"group...":                    "tenants",
		"name...":                     "a",
		"--datetime":                  "2024-03-01T12:30:00Z",
		"--file":                      "setup.yaml",
		"--filename":                  "schema.json",
		"key=value":                   "k=v",
		"--state":                     `{"key":"k"}`,
		"length":                      "1s",
		"count":                       "1",
		"segment":                     "segment://a/b/c/0000-ffff-0",
		"--driver":                    "filesystem",
		"--auto-failover-policy-type": "min_available",
		"--time":                      "60",
		"--size":                      "1M",
		"--bundle":                    "0x00000000_0xffffffff",
	}
	if path[0] == "non-persistent" {
		samples["topic"] = "non-persistent://a/b/c"
	}
	if path[0] == "packages" {
		samples[command.Args[0]] = cmp.Or(
			map[string]string{"list": "a/b", "list-versions": "function://a/b/c"}[command.Name], "function://a/b/c@1",
		)
	}
	line := slices.Clone(path)
	for _, arg := range command.Args {
		line = append(line, cmp.Or(samples[arg], "x"))
	}
	for _, flag := range command.Flags {
		if spec := flag.Describe(); spec.IsRequired || spec.Name() == "--name" {
			line = append(
				line,
				spec.Name()+"="+cmp.Or(
					append(slices.Clone(spec.Words), "")[0],
					samples[spec.Name()],
					samples[spec.Kind],
					"1",
				),
			)
		}
	}
	return line
}

// furtherFlags are those that some commands need one of.
func furtherFlags() [][]string {
	return [][]string{
		nil,
		{"--enable"},
		{"-e"},
		{"--limit=1M"},
		{"--time=1"},
		{"--expireTime=1"},
		{"--clear"},
		{"--disabled"},
		{
			"--force",
		},
		{"--jar=setup.yaml"},
		{"--function-type=x"},
		{"--archive=setup.yaml"},
		{"--trigger-value=v"},
		{"--bundle=0x00000000_0xffffffff"},
	}
}

// startWithFunction returns the address of a broker with the function "logged", whose log says that it is no program.
func startWithFunction(t *testing.T) string {
	t.Helper()
	url := pulsartest.Start(t, pulsartest.WithSetting("functionsWorkerEnabled", "true")).AdminURL()
	run(t, "--admin-url="+url, "functions", "create", "--name=logged", "--go=setup.yaml", "--inputs=in", "--wait")
	run(t, "--admin-url="+url, "functions", "stop", "--name=logged")
	return url
}

// Each command is run against a mock that tries answers of each shape, until the command succeeds.
func TestEveryCommandPrintsEveryFormat(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "setup.yaml", "tenants: {a: }")
	writeFile(t, "same.yaml", "tenants: {public: }")
	writeFile(t, "schema.json", `{"type": "STRING"}`)
	const hostile = `"x\u001b[2J\u009b\n"`
	answers := []string{
		`{"k":` + hostile + `,"partitions":1,"status":"SUCCESS","ledgers":[{}],"getSchemaResponses":[{},{}],"o":{"n":1.0E7}}`,
		`[` + hostile + `,"no"]`,
		`[{"id":1,"name":` + hostile + `,"sinkClass":"c","sourceClass":"c"},{"id":2}]`,
		`{"0":{},"1":{}}`,
		`7`,
		``,
	}
	var answer atomic.Int32
	broker := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Pulsar-Message-ID", "1:2")
		_, _ = io.WriteString(w, answers[answer.Load()])
	})
	// These need answers that agree with each other.
	bundled := "--admin-url=" + startWithFunction(t)
	onBundled := map[string]string{
		"export": "export", "diff": "diff -f same.yaml", "apply": "apply -f setup.yaml --dry-run", "wait": "wait",
		"migrate": "migrate public --to-embedded=copy", "topics top": "topics top public/default",
		"functions logs": "functions logs logged",
	}
	count := 0
	var walk func(path []string, command *cmdline.Command)
	walk = func(path []string, command *cmdline.Command) {
		for _, child := range command.Subcommands() {
			walk(append(slices.Clone(path), child.Name), child)
		}
		if command.Run == nil || strings.Contains(command.Short, "needs Apache Pulsar's Java tool") {
			return
		}
		if command.Name == "localrun" { // It prints only its function's log, and does not end.
			return
		}
		count++
		if line, ok := onBundled[strings.Join(path, " ")]; ok {
			checkFormats(t, append([]string{bundled}, strings.Fields(line)...))
			return
		}
		var got result
		for _, further := range furtherFlags() {
			line := slices.Concat([]string{broker}, plausible(path, command), further)
			for i := range answers {
				answer.Store(int32(i))
				if command.Name == "coordinators-list" && i < 2 { // It takes the ids for keys.
					continue
				}
				got = run(t, line...)
				if got.code == 0 {
					checkFormats(t, line)
					return
				} else if strings.HasPrefix(got.stderr, "Unknown option") {
					break
				}
			}
		}
		t.Errorf(
			"no way was found to run %v: %s",
			path,
			run(t, slices.Concat([]string{broker}, plausible(path, command))...).stderr,
		)
	}
	run(t, "contexts", "set", "x", broker)
	walk(nil, newSession(cli.Process{}).root())
	if count < 548 {
		t.Errorf("only %d commands were tried", count)
	}
}

// checkFormats puts --output first, where it is the root's even on the commands that have a flag of that name.
func checkFormats(t *testing.T, line []string) {
	t.Helper()
	printed := map[string]string{}
	for _, format := range []string{"", "json", "yaml", "table"} {
		args := line
		if format != "" {
			args = append([]string{"--output", format}, line...)
		}
		if slices.Contains(line, "contexts") {
			run(t, "contexts", "set", "x", line[0])
		}
		got := run(t, args...)
		printed[format] = got.stdout
		if got.code != 0 {
			t.Errorf("%v: %s", args, got.stderr)
		}
		if format == "json" && printed[""]+got.stdout == "" {
			return // The command does not print.
		}
	}
	var fromJSON, fromYAML, viaJSON any
	if err := json.Unmarshal([]byte(printed["json"]), &fromJSON); err != nil {
		t.Errorf("%v printed no JSON document: %q", line, printed["json"])
	}
	err := yaml.Unmarshal([]byte(printed["yaml"]), &fromYAML)
	if data, _ := json.Marshal(fromYAML); err != nil || json.Unmarshal(data, &viaJSON) != nil ||
		!reflect.DeepEqual(fromJSON, viaJSON) {
		t.Errorf("%v printed YAML that is not its JSON:\n%s\n%s", line, printed["yaml"], printed["json"])
	}
	header, _, _ := strings.Cut(printed["table"], "\n")
	if header == "" || header != strings.ToUpper(header) || strings.ContainsAny(printed["table"], "\x1b\u009b") {
		t.Errorf("%v printed no table, or one with escapes: %q", line, printed["table"])
	}
}

func TestEveryMaskHasItsCommand(t *testing.T) {
	unused := masks()
	for _, g := range groups() {
		for _, row := range g.Commands() {
			delete(unused, g.Name+" "+row.Name)
		}
	}
	for name := range unused {
		t.Errorf("there is no command %s", name)
	}
}

// screen ends the view after its first frame.
type screen struct {
	strings.Builder
	interrupt func()
}

func (s *screen) Write(frame []byte) (int, error) {
	s.interrupt()
	return s.Builder.Write(frame)
}

func TestTheLiveViewFitsItsTerminal(t *testing.T) {
	broker := "--admin-url=" + pulsartest.Start(t).AdminURL()
	for _, topic := range []string{"a", "b\x1b[2J", "c"} {
		run(t, broker, "topics", "create", topic).wantOutput(t, "")
	}
	ctx, cancel := context.WithCancel(t.Context())
	terminal := &screen{interrupt: cancel}
	s := newSession(cli.Process{Env: []string{"PULSAR_HOME=" + t.TempDir()}, Stdout: terminal})
	if err := cmp.Or(s.flags.url.Set(strings.TrimPrefix(broker, "--admin-url=")), s.configure()); err != nil {
		t.Fatal(err)
	}
	c := &call{ctx: ctx, session: s, namespace: names.Namespace{Tenant: "public", Name: "default"}}
	draw := func(int) (string, error) {
		top := topRun{order: cmdline.String("--sort", ""), interval: intervalFlag()}
		loads, err := top.refresh(c)
		return clip(loadTable(loads, 40), 40, 4), err
	}
	if err := cmp.Or(c.watch(time.Hour, draw), s.close()); err != nil {
		t.Fatal(err)
	}
	want := "\x1b[HTOPIC     IN/S  OUT/S  BACKLOG  CONS\x1b[K\n" +
		"a         0.0   0.0    0        0\x1b[K\n" +
		"b\\x1b[2J  0.0   0.0    0        0\x1b[K\n\x1b[J"
	if terminal.String() != want {
		t.Errorf("got %q\nwant %q", terminal.String(), want)
	}
}

func TestANarrowTopKeepsEveryDigit(t *testing.T) {
	wide := load{
		name:      strings.Repeat("long-", 20) + "end",
		RateIn:    1234567.8,
		RateOut:   7654321.9,
		Backlog:   123456789012,
		Consumers: 1000,
	}
	for _, width := range []int{60, 80, 120} {
		_, row, _ := strings.Cut(loadTable([]load{wide}, width), "\n")
		cells := strings.Fields(row)
		if len([]rune(row)) > width || !strings.HasSuffix(cells[0], "end") {
			t.Errorf("in %d columns the row is %q", width, row)
		}
		for _, number := range []string{"1234567.8", "7654321.9", "123456789012", "1000"} {
			if !slices.Contains(cells, number) {
				t.Errorf("in %d columns %s is missing from %q", width, number, row)
			}
		}
	}
}

func TestCompletionGivesUpOnABrokerThatDoesNotAnswer(t *testing.T) {
	hasGivenUp := make(chan struct{})
	broker := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		close(hasGivenUp)
	})
	run(t, "__complete", broker, "tenants", "get", "").wantOutput(t, ":4\n")
	<-hasGivenUp
}

func TestWaitOutlastsABrokerThatIsStarting(t *testing.T) {
	var requests atomic.Int32
	broker := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			http.NotFound(w, r)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 5:
			notFound(w, "Namespace does not exist")
		default:
			_, _ = io.WriteString(w, `["standalone"]`)
		}
	})
	run(t, broker, "wait").wantOutput(t, "")
	if requests.Load() != 9 {
		t.Errorf("it ended after %d requests, want 9", requests.Load())
	}
	refusing := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	run(t, refusing, "wait").wantFailure(t, "Reason: HTTP 401")
}

func TestWaitOutlastsATopicThatIsBetweenOwners(t *testing.T) {
	var requests atomic.Int32
	broker := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusPreconditionFailed)
		reason := "Something else"
		if requests.Add(1) == 1 {
			reason = "Can't find owner for topic persistent://public/default/t"
		}
		_, _ = fmt.Fprintf(w, `{"reason":%q}`, reason)
	})
	run(t, broker, "wait", "--drained", "t").wantFailure(t, "Reason: Something else")
}

func TestIfExistsDoesNotHideAWrongAddress(t *testing.T) {
	run(t, serve(t, http.NotFound), "tenants", "delete", "a", "--if-exists").wantFailure(t, "HTTP 404")
}
