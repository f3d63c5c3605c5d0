package cli_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
)

var updateGenerated = flag.Bool("update-generated", false, "write the files in completions/ and docs/reference/")

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	for name, run := range programs() {
		for line, file := range map[string]string{
			"completion bash": "completions/" + name + ".bash", "completion zsh": "completions/_" + name, "completion fish": "completions/" + name + ".fish",
			"completion powershell": "completions/" + name + ".ps1", "__manual markdown": "docs/reference/" + name + ".md",
		} {
			var text bytes.Buffer
			if code := run(
				t.Context(), cli.Process{Args: strings.Fields(line), Stdout: &text, Stderr: t.Output()},
			); code != 0 {
				t.Fatalf("%s %s exited with %d", name, line, code)
			}
			path := filepath.Join(repository, file)
			if *updateGenerated {
				must(0, os.WriteFile(path, text.Bytes(), 0o600))
			}
			if stored, err := os.ReadFile(path); err != nil || !bytes.Equal(stored, text.Bytes()) {
				t.Errorf("%s is not current (%v): run go test ./pkg/cli -run Generated -update-generated", file, err)
			}
		}
	}
}

func TestTheShellIsOfferedCommandsFlagsAndWords(t *testing.T) {
	for line, want := range map[string]string{
		"pulsar-admin topics create-p":                  "create-partitioned-topic",
		"pulsar-admin topics unsubscribe t --s":         "--subscription",
		"pulsar-admin tenants list --emb":               "--embedded",
		"pulsar-client consume t -s s -t Fail":          "Failover",
		"pulsar-client consume t --subscription-type K": "Key_Shared",
		"pulsar-daemon res":                             "restart",
		"pulsar-daemon start s":                         "standalone",
	} {
		words := strings.Fields(line)
		var offered bytes.Buffer
		programs()[words[0]](
			t.Context(),
			cli.Process{
				Args:   append([]string{"__completeNoDesc"}, words[1:]...),
				Stdout: &offered,
				Stderr: new(bytes.Buffer),
			},
		)
		if !strings.Contains(offered.String(), want+"\n") {
			t.Errorf("%q offers %q, want %s", line, offered.String(), want)
		}
	}
}
