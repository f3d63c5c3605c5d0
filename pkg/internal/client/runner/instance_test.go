//go:build unix

package runner

// Shell scripts stand in for Go programs, and for python3 and java. compat/functions runs the real ones.

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type memoryLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *memoryLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *memoryLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// rig is one instance. Its PATH starts with its home.
type rig struct {
	*Instance
	t     *testing.T
	home  string
	log   memoryLog
	state MemoryState
}

func newRig(t *testing.T) *rig {
	t.Helper()
	return &rig{t: t, home: t.TempDir()}
}

func (r *rig) install(name, script string) {
	path := filepath.Join(r.home, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
}

func (r *rig) start(document, content string) {
	config := configOf(document)
	code := must(unpack(r.t.TempDir(), config, content))
	r.Instance = Start(Spec{
		Config: config,
		Code:   func() (*Code, error) { return code, nil },
		Broker: Broker{ServiceURL: "pulsar://127.0.0.1:1", AuthPlugin: TokenPlugin, AuthParams: "token:the-token"},
		Env:    []string{"PATH=" + r.home, "TOOLS=" + os.Getenv("PATH")},
		Dir:    r.home,
		Home:   r.home,
		State:  &r.state,
		Log:    &r.log,
	})
	r.t.Cleanup(func() { Stop(r.Instance) })
}

func (r *rig) await(isTrue func(Report) bool) Report {
	r.t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(time.Minute); ; <-ticker.C {
		report := r.Report(r.t.Context())
		if isTrue(report) {
			return report
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("still %+v; the log:\n%s", report, r.log.String())
		}
	}
}

func (r *rig) awaitFailure(want string) {
	r.t.Helper()
	r.await(func(report Report) bool {
		return report.Status.Restarts > 0 && strings.Contains(report.Status.Error, want)
	})
}

func (r *rig) read(name string) string { return string(must(os.ReadFile(filepath.Join(r.home, name)))) }

const (
	goFunction     = `{"go":"f"}`
	pythonFunction = `{"py":"f.py","className":"f","secrets":{"password":"open sesame"}}`
)

func TestTheStatusSaysWhyAnInstanceIsDown(t *testing.T) {
	for _, c := range []struct{ config, code, python, want string }{
		{goFunction, "#!/bin/sh\necho first; printf last >&2; exit 3", "", "exited with code 3; its last output was: last"},
		{goFunction, "#!/bin/sh\nprintf 'panic: oh\\n\\nmain.main()\\n'; exit 2", "", "its last output was: panic: oh"},
		{goFunction, "#!/bin/sh\nkill -9 $$", "", "the process was ended (signal: killed)"},
		{goFunction, "package main", "", "f is not a program for"},
		{pythonFunction, "", "", "python3 is not on the PATH"},
		{pythonFunction, "", `echo '{"failure":"cannot use open sesame"}'; exit 1`, "cannot use [hidden]"},
		{pythonFunction, "", `read spec; echo '{"ready":true}'; exit 4`, "the process exited with code 4"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := newRig(t)
			if c.python != "" {
				r.install("python3", c.python)
			}
			r.start(c.config, c.code)
			r.awaitFailure(c.want)
			if log := r.log.String(); !strings.Contains(log, "Instance 0 is down, and starts again in 100ms") {
				t.Error(log)
			}
		})
	}
}

func TestAPythonInstanceHasItsStateAndReportsOverItsPipes(t *testing.T) {
	r := newRig(t)
	r.install("python3", `read -r spec; printf %s "$spec" >spec; echo "$@" >args
		echo 'a site file prints this'
		ask() { echo "{\"state\":{\"operation\":\"$1\",\"key\":\"$2\"$3}}"; read -r answer; echo "$answer" >>answers; }
		ask add n ',"amount":2'; ask add n ',"amount":3'; ask get n; ask put t ',"data":"eA=="'; ask add t; ask delete t; ask get t
		printf 'the password is open ' >&2; printf 'sesame\n' >&2
		echo '{"ready":true}'
		while read -r request; do
			echo '{"report":{"receivedTotal":3,"latestUserExceptions":[{"exceptionString":"not open sesame"}]}}'
		done`)
	r.start(pythonFunction, "")
	status := r.await(func(report Report) bool { return report.Status.Running }).Status
	if status.Received != 3 || status.LatestUser[0].Text != "not [hidden]" || status.LatestSystem == nil {
		t.Errorf("%+v", status)
	}
	Stop(r.Instance)
	const nothing = `{"answer":{"found":false,"data":null}}` + "\n"
	want := nothing + nothing + `{"answer":{"found":true,"data":"AAAAAAAAAAU="}}` + "\n" + nothing +
		`{"answer":{"found":false,"data":null,"error":"The value is not a counter"}}` + "\n" + nothing + nothing
	if got := r.read("answers"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := r.log.String(); got != "the password is [hidden]\n" {
		t.Errorf("the log is %q", got)
	}
	runner := strings.Fields(r.read("args"))[1]
	if !strings.Contains(r.read("spec"), "open sesame") || !exists(filepath.Join(runner, "__main__.py")) {
		t.Errorf("it was given %s and %s", r.read("args"), r.read("spec"))
	}
}

func TestAGoProgramIsStartedAsApachesWorkerStartsIt(t *testing.T) {
	r := newRig(t)
	r.start(
		`{"go":"f","output":"out","subName":"s","retainOrdering":true,"userConfig":{"a":1},"secrets":{"k":"open sesame"},
		"inputSpecs":{"p-.*":{"regexPattern":true,"receiverQueueSize":5}},"processingGuarantees":"MANUAL"}`,
		"#!/bin/sh\n[ -e conf ] || { echo $1 >flag; printf %s \"$2\" >conf; }",
	)
	r.awaitFailure("exited with code 0")
	var conf map[string]any
	must(0, json.Unmarshal([]byte(r.read("conf")), &conf))
	var got []any
	for key := range strings.FieldsSeq("nameSpace runtime processingGuarantees subscriptionName sourceInputSpecs " +
		"sourceSpecsTopic sinkSpecsTopic userConfig expectedHealthCheckInterval") {
		got = append(got, conf[key])
	}
	want := `["default",3,3,"s",{"in":"{}","p-.*":"{\"isRegexPattern\":true,\"receiverQueueSize\":{\"value\":5}}"},` +
		`"in","out","{\"a\":1}",0]`
	if jsonText(got) != want || r.read("flag") != "-instance-conf\n" {
		t.Errorf("got  %s\nwant %s", jsonText(got), want)
	}
	tokenFile := strings.TrimPrefix(conf["clientAuthenticationParameters"].(string), "file://")
	isExposed := strings.Contains(r.read("conf"), "the-token") || strings.Contains(r.read("conf"), "sesame")
	if isExposed || string(must(os.ReadFile(tokenFile))) != "the-token" {
		t.Error(r.read("conf"))
	}
}

func TestAJavaInstanceGetsItsSecretsThroughItsEnvironment(t *testing.T) {
	r := newRig(t)
	r.install("java", `[ -e args ] || { echo "$@" >args; echo "$password" >secret; }
		printf 'Outer: no\n\tat a\nCaused by: Inner: no database\n\tat b\n' >"${1#-Dpulsarkit.fatal=}"`)
	r.install("instances/java-instance.jar", "")
	r.install("lib/org.apache.pulsar-pulsar-functions-runtime-4.0.8.jar", "")
	r.start(`{"jar":"f.jar","className":"F","secrets":{"password":"open sesame"},"runtimeFlags":"-Da=b"}`,
		zipOf("F.class", generic(object+apiPrefix+"Function<"+text+text+">;")))
	r.awaitFailure("Inner: no database")
	args := r.read("args")
	for _, want := range []string{
		"-Xmx1073741824 -Da=b org.apache.pulsar.functions.instance.JavaInstanceMain --jar ",
		`"secretsMap":"{\"password\":\"\"}"`, `"typeClassName":"java.lang.String"`, "--client_auth_params file://",
	} {
		if !strings.Contains(args, want) {
			t.Errorf("%s lacks %s", args, want)
		}
	}
	if strings.Contains(args, "sesame") || r.read("secret") != "open sesame\n" {
		t.Errorf("%s, %s", args, r.read("secret"))
	}
}

func TestStopAsksFirstAndThenEndsTheDescendantsToo(t *testing.T) {
	r := newRig(t)
	pipe := filepath.Join(r.home, "pipe")
	must(0, syscall.Mkfifo(pipe, 0o600))
	r.start(goFunction, "#!/bin/sh\nPATH=$TOOLS\ntrap 'echo asked; exit' TERM\nsleep 600 >pipe 2>&1 &\nwait")
	descendant := must(os.Open(pipe)) // It opens when the descendant has opened the other end, and ends with that.
	defer closeAll(descendant)
	Stop(r.Instance)
	must(io.ReadAll(descendant))
	if got := r.log.String(); got != "asked\n" {
		t.Errorf("the log is %q", got)
	}
}

func TestAnInstanceGetsOnlyTheEssentialsOfAnEnvironment(t *testing.T) {
	got := Essentials([]string{"PATH=/old", "AWS_SECRET_ACCESS_KEY=x", "PULSAR_PREFIX_tokenSecretKey=y", "PATH=/new"})
	if jsonText(got) != `["PATH=/new"]` || Essentials(nil) == nil {
		t.Error(got)
	}
}
