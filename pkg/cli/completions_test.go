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

var updateCompletions = flag.Bool("update-completions", false, "write the files in completions/")

func TestTheCompletionFilesAreCurrent(t *testing.T) {
	for name, run := range programs() {
		for shell, file := range map[string]string{"bash": name + ".bash", "zsh": "_" + name, "fish": name + ".fish", "powershell": name + ".ps1"} {
			var script bytes.Buffer
			if code := run(t.Context(), cli.Process{Args: []string{"completion", shell}, Stdout: &script, Stderr: t.Output()}); code != 0 {
				t.Fatalf("%s completion %s exited with %d", name, shell, code)
			}
			path := filepath.Join(repository, "completions", file)
			if *updateCompletions {
				if err := os.WriteFile(path, script.Bytes(), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if stored, err := os.ReadFile(path); err != nil || !bytes.Equal(stored, script.Bytes()) {
				t.Errorf("completions/%s is not current (%v): run go test ./pkg/cli -run Completion -update-completions", file, err)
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
		programs()[words[0]](t.Context(), cli.Process{Args: append([]string{"__completeNoDesc"}, words[1:]...), Stdout: &offered, Stderr: new(bytes.Buffer)})
		if !strings.Contains(offered.String(), want+"\n") {
			t.Errorf("%q offers %q, want %s", line, offered.String(), want)
		}
	}
}
