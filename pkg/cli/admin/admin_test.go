package admin

import (
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

type result struct {
	stdout, stderr string
	code           int
}

func run(t *testing.T, args ...string) result {
	t.Helper()
	return runWithEnv(t, nil, args...)
}

// runWithEnv has the test's directory as its home, where there is no conf file.
func runWithEnv(t *testing.T, env []string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	code := Run(
		t.Context(),
		cli.Process{
			Args:   args,
			Env:    append(env, "PULSAR_HOME=."),
			Stdin:  strings.NewReader(""),
			Stdout: &stdout,
			Stderr: &stderr,
		},
	)
	return result{stdout.String(), stderr.String(), code}
}

func (r result) wantOutput(t *testing.T, want string) {
	t.Helper()
	if r.code != 0 || r.stdout != want {
		t.Errorf("exit code %d, stderr %q, stdout:\n%s\nwant:\n%s", r.code, r.stderr, r.stdout, want)
	}
}

func (r result) wantFailure(t *testing.T, cause string) {
	t.Helper()
	if r.code != 1 || !strings.Contains(r.stderr, cause) {
		t.Errorf("exit code %d and stderr %q, want 1 and %q", r.code, r.stderr, cause)
	}
}

// serve returns the flag that leads to a mock broker.
func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return "--admin-url=" + server.URL
}

func notFound(w http.ResponseWriter, reason string) {
	http.Error(w, fmt.Sprintf(`{"reason":%q}`, reason), http.StatusNotFound)
}

func TestRefusalEndsWithItsReason(t *testing.T) {
	broker := serve(t, func(w http.ResponseWriter, _ *http.Request) { notFound(w, "Topic not found") })
	for _, args := range [][]string{{"stats", "t"}, {"delete", "t"}, {"peek-messages", "t", "-s", "s"}} {
		got := run(t, append([]string{broker, "topics"}, args...)...)
		if want := (result{"", "Topic not found\n\nReason: Topic not found\n", 1}); got != want {
			t.Errorf("%v gave %+v, want %+v", args, got, want)
		}
	}
}

func TestCredentialsComeFromFlagsOrElseTheConfFile(t *testing.T) {
	broker := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "%s: %s", r.Header.Get("X-Pulsar-Auth-Method-Name"), r.Header.Get("Authorization"))
	})
	conf := writeFile(t, filepath.Join(t.TempDir(), "client.conf"),
		"authPlugin=org.apache.pulsar.client.impl.auth.AuthenticationToken\nauthParams=token:from-file\n")
	env := []string{"PULSAR_CLIENT_CONF=" + conf}
	runWithEnv(t, env, broker, "brokers", "version").wantOutput(t, "token: Bearer from-file\n")
	runWithEnv(t, env, broker, "brokers", "version", "--auth-params",
		"token:from-flag").wantOutput(t, "token: Bearer from-flag\n")
	runWithEnv(
		t, env, broker, "--auth-plugin", "basic", "--auth-params", `{"userId":"ann","password":"pw"}`, "brokers",
		"version",
	).
		wantOutput(t, "basic: Basic YW5uOnB3\n")
	run(t, broker, "brokers", "version").wantOutput(t, ": \n")
	run(t, broker, "--auth-plugin", "com.example.Custom", "brokers",
		"version").wantFailure(t, `"com.example.Custom" is Java code`)
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"brokerUrl":"pulsar://b:6650","brokerUrlTls":"pulsar+ssl://b:6651"}`)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	trust := "--tls-trust-cert-path=" + writeFile(t, filepath.Join(t.TempDir(), "ca.pem"),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	lookUp := func(flags ...string) result {
		return run(t, append(flags, "--admin-url", server.URL, "topics", "lookup", "t")...)
	}
	lookUp(trust).wantOutput(t, "pulsar+ssl://b:6651\n")
	lookUp(trust, "--tls-enable-hostname-verification").wantOutput(t, "pulsar+ssl://b:6651\n")
	lookUp("--tls-allow-insecure").wantOutput(t, "pulsar+ssl://b:6651\n")
	lookUp().wantFailure(t, "cannot connect to "+server.URL+": x509: ")
}

func TestPeekOpensBatchesAndSkipsWhatIsNotForConsumers(t *testing.T) {
	var batch []byte
	for _, text := range []string{"first", "second"} {
		metadata, err := proto.Marshal(&pb.SingleMessageMetadata{
			PayloadSize: new(int32(len(text))), Properties: []*pb.KeyValue{{Key: new(text), Value: new("yes")}},
		})
		if err != nil {
			t.Fatal(err)
		}
		batch = append(append(binary.BigEndian.AppendUint32(batch, uint32(len(metadata))), metadata...), text...)
	}
	broker := serve(t, func(w http.ResponseWriter, r *http.Request) {
		position := filepath.Base(r.URL.Path)
		w.Header().Set("X-Pulsar-Message-ID", "7:"+position)
		w.Header().Set("X-Pulsar-publish-time", "2024-03-01T14:30:00.25+02:00")
		switch position {
		case "1":
			w.Header().Set(markerType, "21")
		case "2":
			w.Header().Set(txnAborted, "true")
		case "3":
			w.Header().Set(batchCount, "2")
			_, _ = w.Write(batch)
		default:
			notFound(w, "Message not found")
		}
	})
	const times, rule = "Publish time: 1709296200250\nEvent time: 0\n", "-------------------------------------------------------------------------\n\n"
	inBatch := func(index int, text string) string {
		return fmt.Sprintf("Batch Message ID: 7:3:%d\n%sProperties:\nX-Pulsar-num-batch-message    2\n%s    yes\n%s\n",
			index, times, text, output.HexDump([]byte(text)))
	}
	peek := func(flags ...string) result {
		return run(t, append([]string{broker, "topics", "peek-messages", "t", "-s", "s"}, flags...)...)
	}
	peek().wantOutput(t, inBatch(0, "first"))
	peek("-n", "5").wantOutput(t, inBatch(0, "first")+rule+inBatch(1, "second"))
	peek("-ssm").wantOutput(t, "Message ID: 7:1\n"+times+"Marker Type: TXN_COMMIT\n\n")
	peek("-til",
		"READ_UNCOMMITTED").wantOutput(t, "Message ID: 7:2\n"+times+"Properties:\nX-Pulsar-txn-aborted    true\n\n")
}

func TestStatusWaitsForTheEnd(t *testing.T) {
	var polls atomic.Int32
	broker := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w,
			`{"status":%q,"lastError":"disk full"}`, []string{"RUNNING", "RUNNING", "SUCCESS", "ERROR"}[polls.Add(1)-1])
	})
	run(t, broker, "topics", "compaction-status", "t", "-w").wantOutput(t, "Compaction was a success\n")
	run(t, broker, "topics", "offload-status", "t", "-w").wantFailure(t, "disk full")
}

func TestDownloadKeepsTheOldFileIfItFails(t *testing.T) {
	broker := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/missing") {
			notFound(w, "No such package")
			return
		}
		_, _ = io.WriteString(w, "code")
	})
	path := filepath.Join(t.TempDir(), "new", "f.jar")
	run(t, broker, "functions", "download", "--name", "f", "--destination-file",
		path).wantOutput(t, "Downloaded successfully\n")
	run(t, broker, "packages", "download", "function://a/b/f@missing", "--path", path).wantFailure(t, "No such package")
	if data, err := os.ReadFile(path); string(data) != "code" {
		t.Errorf("the file holds %q (%v), want the first download", data, err)
	}
}

func TestListOfTopicsMayBeSavedOnWindows(t *testing.T) {
	for _, text := range []string{"\uFEFFa\r\n\r\nb\r\n", "\xff\xfea\x00\r\x00\n\x00b\x00"} {
		deleted := make(chan string, 3)
		broker := serve(t, func(_ http.ResponseWriter, r *http.Request) { deleted <- filepath.Base(r.URL.Path) })
		run(t, broker, "topics", "delete", "--from-file",
			writeFile(t, filepath.Join(t.TempDir(), "list"), text)).wantOutput(t, "")
		if len(deleted) != 2 || <-deleted != "a" || <-deleted != "b" {
			t.Errorf("the list %q did not delete just a and b", text)
		}
	}
}

func TestEmbeddedIsNotTakenForASwitch(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, "--embedded=false", "tenants", "list").wantFailure(t, "--embedded names a directory")
	runWithEnv(t, []string{"PULSAR_EMBEDDED=0"}, "tenants", "list").wantFailure(t, "PULSAR_EMBEDDED names a directory")
	runWithEnv(t, []string{"PULSAR_EMBEDDED=1"}, "--embedded", "tenants", "list").wantFailure(t, "write ./1")
	run(t,
		"--embedded=data", "migrate", "public", "--to-embedded=TRUE").wantFailure(t, "--to-embedded names a directory")
	run(t, "--embedded=./false", "clusters", "list").wantOutput(t, "standalone\n")
}

func TestStreamsMayBeNil(t *testing.T) {
	for line, want := range map[string]int{"--help": 0, "no-such-command": 1, "apply -f -": 1} {
		if code := Run(
			t.Context(),
			cli.Process{Args: strings.Fields(line), Env: []string{"PULSAR_HOME=" + t.TempDir()}},
		); code != want {
			t.Errorf("%s ended with %d, want %d", line, code, want)
		}
	}
}

func TestNamesMayBeInQuotes(t *testing.T) {
	broker := serve(t, func(w http.ResponseWriter, r *http.Request) { notFound(w, r.URL.Path) })
	run(t,
		broker, "packages", "list", `"a/b"`, "--type", "sink").wantFailure(t, "Reason: /admin/v3/packages/sink/a/b\n")
	run(t, broker, "transactions", "transaction-buffer-stats", "-t",
		`"a/b/c"`).wantFailure(t, "/transactionBufferStats/a/b/c\n")
}

func TestDocumentsNeedNoBroker(t *testing.T) {
	if got := runWithEnv(t, []string{"PULSAR_CONTEXT=missing"}, "documents", "generate", "tenants"); got.code != 0 {
		t.Errorf("exit code %d: %s", got.code, got.stderr)
	}
}
