package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/datadir"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/pulsarscript"
)

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := pulsarscript.Commands()
	for name, command := range map[string]struct {
		leastArgs int
		run       func(*testscript.TestScript, []string)
	}{
		// exits CODE PROGRAM ARG...: runs a program that must end with this exit code.
		"exits": {2, exits},
		// http METHOD PATH [BODY]: prints the status of one request to the broker, then its body.
		"http": {2, request},
		// pick PATH...: replaces the JSON on stdout by a line for each path, such as subscriptions.s.consumers.0.type.
		// A last step of # counts, and needs quotes. Arrays and objects are printed as Java prints them.
		"pick": {1, func(ts *testscript.TestScript, paths []string) {
			printLines(ts, pick(ts, ts.ReadFile("stdout"), paths)...)
		}},
		// sed PATTERN REPLACEMENT: replaces each match on stdout, to mask what differs from run to run.
		"sed": {2, func(ts *testscript.TestScript, args []string) {
			_, _ = io.WriteString(ts.Stdout(), regexp.MustCompile("(?m)"+args[0]).ReplaceAllString(ts.ReadFile("stdout"), args[1]))
		}},
		// mask: replaces the ledger ids, times, ports and generated producer names on stdout.
		"mask": {0, mask},
		// capture VARIABLE PATTERN: sets the variable to the first group of the first match on stdout.
		"capture": {2, capture},
		// eventually PATTERN PROGRAM ARG...: runs a program until it succeeds with a stdout that matches.
		"eventually": {2, func(ts *testscript.TestScript, args []string) {
			await(ts, args[1:], regexp.MustCompile("(?m)"+args[0]).MatchString)
		}},
		// await-stat TOPIC PATH VALUE: waits until pick finds the value in the topic's statistics.
		"await-stat": {3, func(ts *testscript.TestScript, args []string) {
			await(ts, []string{"pulsar-admin", "topics", "stats", args[0]}, func(out string) bool { return pick(ts, out, args[1:2])[0] == args[2] })
		}},
		// use-daemon: points client.conf, $ADMIN_URL and $SERVICE_URL at the ports that the daemon got,
		// and sets $DAEMON_PID.
		"use-daemon": {0, useDaemon},
		// kill-holder [DIR]: ends with SIGKILL the process that holds a data directory, by default the daemon's.
		"kill-holder": {0, killHolder},
		// flip FILE TEXT, cut-short FILE and use-stored DIR are in script_data_test.go.
		"flip": {2, flip}, "cut-short": {1, cutShort}, "use-stored": {1, useStored},
		// suspend-holder [DIR]: stops it as Ctrl-Z would.
		"suspend-holder": {0, func(ts *testscript.TestScript, args []string) {
			_, process := findHolder(ts, args)
			ts.Check(suspend(process))
		}},
		// sh WORD...: runs a command line in the shell of shell_test.go, for pipes and redirections.
		// Its stderr goes to stdout too.
		"sh": {1, func(ts *testscript.TestScript, words []string) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			env := isolation(ts.Getenv("PULSAR_HOME"))
			for _, key := range []string{"PATH", "PULSAR_STABLE", "PULSAR_EMBEDDED"} {
				env = append(env, key+"="+ts.Getenv(key))
			}
			printed, err := must(newShell(ts.MkAbs("."), env)).run(ctx, strings.Join(words, " "))
			_, _ = io.WriteString(ts.Stdout(), printed)
			ts.Check(err)
		}},
		// echo WORD...: prints a line.
		"echo": {1, func(ts *testscript.TestScript, words []string) { printLines(ts, strings.Join(words, " ")) }},
		// cat FILE...: prints files.
		"cat": {1, func(ts *testscript.TestScript, files []string) {
			for _, file := range files {
				_, _ = io.WriteString(ts.Stdout(), ts.ReadFile(file))
			}
		}},
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) < command.leastArgs {
				ts.Fatalf("%s takes at least %d arguments, and no !", name, command.leastArgs)
			}
			command.run(ts, args)
		}
	}
	return commands
}

func printLines(ts *testscript.TestScript, lines ...string) {
	_, _ = io.WriteString(ts.Stdout(), strings.Join(lines, "\n")+"\n")
}

func exits(ts *testscript.TestScript, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
		err = nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

func request(ts *testscript.TestScript, args []string) {
	r, err := http.NewRequest(args[0], ts.Getenv("ADMIN_URL")+args[1], strings.NewReader(strings.Join(args[2:], " ")))
	ts.Check(err)
	r.Header.Set("Content-Type", "application/json")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	ts.Check(err)
	body, err := io.ReadAll(response.Body)
	ts.Check(errors.Join(err, response.Body.Close()))
	printLines(ts, strings.TrimSuffix(fmt.Sprintf("%d\n%s", response.StatusCode, body), "\n"))
}

func pick(ts *testscript.TestScript, document string, paths []string) (lines []string) {
	if status, body, ok := strings.Cut(document, "\n"); ok && status == "200" {
		document = body
	}
	root, err := output.Parse([]byte(document))
	ts.Check(err)
	for _, path := range paths {
		value := root
		for step := range strings.SplitSeq(path, ".") {
			switch index, err := strconv.Atoi(step); {
			case step == "#":
				value = output.Text(strconv.Itoa(len(value.Items)))
			case err == nil && index < len(value.Items):
				value = value.Items[index]
			default:
				value = value.Field(step)
			}
		}
		lines = append(lines, value.Java())
	}
	return lines
}

func mask(ts *testscript.TestScript, _ []string) {
	text := ts.ReadFile("stdout")
	for _, m := range []struct{ pattern, replacement string }{
		{`("ledgerId" ?: ?|Message ID: |[Pp]osition" ?: ?")\d+`, "${1}<ledger>"},
		{`standalone-\d+-\d+`, "<producer>"},
		{`\b\d{13}\b`, "<now>"},
		{`\d{4}-\d\d-\d\dT[\d:.]+Z`, "<time>"},
		{`pulsar://[\w.]+:\d+`, "pulsar://localhost:6650"},
		{`http://[\w.]+:\d+`, "http://localhost:8080"},
	} {
		text = regexp.MustCompile(m.pattern).ReplaceAllString(text, m.replacement)
	}
	_, _ = io.WriteString(ts.Stdout(), text)
}

func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("no match for %q on stdout", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func until(ts *testscript.TestScript, what string, isDone func() bool) {
	deadline := time.After(30 * time.Second)
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for !isDone() {
		select {
		case <-deadline:
			ts.Fatalf("gave up waiting for %s", what)
		case <-poll.C:
		}
	}
}

func await(ts *testscript.TestScript, command []string, accept func(stdout string) bool) {
	until(
		ts,
		strings.Join(command, " "),
		func() bool { return ts.Exec(command[0], command[1:]...) == nil && accept(ts.ReadFile("stdout")) },
	)
}

func daemonDir(ts *testscript.TestScript) string {
	return filepath.Join(ts.Getenv("PULSAR_HOME"), "data", "pulsarkit")
}

func useDaemon(ts *testscript.TestScript, _ []string) {
	var endpoint datadir.Endpoint
	until(ts, "the daemon", func() (ok bool) {
		endpoint, ok = datadir.ReadEndpoint(daemonDir(ts))
		return ok
	})
	ts.Setenv("DAEMON_PID", strconv.Itoa(endpoint.PID))
	ts.Check(pointAt(ts.Getenv("PULSAR_HOME"), endpoint.AdminURL, endpoint.ServiceURL, ts.Setenv))
}

func findHolder(ts *testscript.TestScript, args []string) (dir string, process *os.Process) {
	dir = daemonDir(ts)
	if len(args) > 0 {
		dir = ts.MkAbs(args[0])
	}
	pid, isHeld, err := datadir.Holder(dir)
	ts.Check(err)
	if !isHeld || pid <= 0 || pid == os.Getpid() {
		ts.Fatalf("no other process holds %s", dir)
	}
	process, err = os.FindProcess(pid)
	ts.Check(err)
	return dir, process
}

func killHolder(ts *testscript.TestScript, args []string) {
	dir, process := findHolder(ts, args)
	ts.Check(process.Kill())
	until(ts, "the holder to end", func() bool {
		holder, isHeld, _ := datadir.Holder(dir)
		return !isHeld || holder != process.Pid
	})
}
