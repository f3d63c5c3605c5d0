package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/source"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

// watchInterval is how often localrun looks at its files. A change counts once they have been still for as long.
const watchInterval = 100 * time.Millisecond

// localRun is the flags of 'functions localrun', and then one run of it.
type localRun struct {
	deployment
	broker              localBrokerFlags
	watch               *cmdline.Value[bool]
	offset, metricsPort *cmdline.Value[int32]
	// unused are about parts of Apache's runner that this one lacks.
	unused flags

	workDir string
	log     io.Writer
	state   runner.MemoryState
	// codePath is known once the config has been read, even if the code is at fault.
	codePath string
}

func localRunCommand(d deployment) command {
	r := &localRun{
		deployment: d,
		broker:     newLocalBrokerFlags(),
		watch:      cmdline.Bool("--watch", "Start again whenever the code or the config file changes"),
		offset: cmdline.Int32("--instance-id-offset", "The id of the first instance").
			Formerly("--instanceIdOffset"),
		metricsPort: cmdline.Int32("--metrics-port-start", "The Prometheus port of the first Go or Java instance"),
	}
	for _, spellings := range []string{
		"--state-storage-service-url,--stateStorageServiceUrl", "--runtime",
		"--secrets-provider-classname", "--secrets-provider-config",
	} {
		r.unused = append(r.unused, cmdline.String(spellings, "For Apache's runner").Hidden())
	}
	return command{
		Name:  "localrun",
		Short: "Run a function on this machine, until interrupted",
		Long: "Run a function's instances in the foreground, as clients of any broker, and print their logs.\n\n" +
			"It stores nothing on the broker but its subscription. State lasts until the command ends. " +
			"Without --watch, the command fails if an instance cannot start.",
		Example: "pulsar-admin functions localrun --py shout.py --classname shout --inputs words --output loud --watch",
		Flags:   slices.Concat(d.settings.flags(), flags{r.watch, r.offset, r.metricsPort}, r.broker.all(), r.unused),
		IsLocal: true, // It chooses its broker by flags of its own.
		Run:     r.run,
	}
}

// lockedWriter lets several instances share an output.
type lockedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(data)
}

func (r *localRun) run(c *call) (err error) {
	for _, flag := range r.unused {
		if flag.Describe().Given {
			c.warn("%s has no effect: each instance is a process, with secrets as given and state in memory",
				flag.Describe().Name())
		}
	}
	r.workDir, err = os.MkdirTemp("", "pulsarkit-localrun-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.workDir)) }()
	r.log = &lockedWriter{out: c.session.Stdout}
	ctx, stop := signal.NotifyContext(c.ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		seen := r.snapshot()
		config, code, err := r.load(c)
		if isFirst {
			seen = r.snapshot()
		}
		switch {
		case err != nil && isFirst:
			return err
		case err != nil: // The user is in the middle of an edit.
			c.warn("%v", err)
			r.awaitChange(ctx, seen)
		default:
			err := r.serve(ctx, c, config, code, seen)
			if err := errors.Join(err, code.Remove()); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
	return nil
}

// load reads the config and the code as they are now.
func (r *localRun) load(c *call) (config function.Config, code *runner.Code, err error) {
	r.document.(*functionConfig).reset()
	path, err := r.read(c, true)
	if err != nil {
		return config, nil, err
	}
	if _, err := r.common.path(component{}); err != nil {
		return config, nil, err
	}
	path = source.Path(path)
	if strings.Contains(path, "://") {
		return config, nil, fmt.Errorf("localrun needs the code as a file on this machine, not %s", path)
	}
	r.codePath = path
	document, err := json.Marshal(r.document)
	if err == nil {
		err = json.Unmarshal(document, &config)
	}
	if err == nil {
		config, err = config.Complete()
	}
	if err == nil {
		code, err = runner.Unpack(config, r.workDir, func(out io.Writer) error { return copyFile(out, path) })
	}
	if err != nil {
		return config, nil, errors.New(err.Error()) // No broker has refused it, so it is not printed as a refusal.
	}
	for _, warning := range []string{config.Warning(), code.Warning} {
		if warning != "" {
			c.warn("%s", warning)
		}
	}
	return config, code, nil
}

func copyFile(out io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, file)
	return errors.Join(err, file.Close())
}

// serve returns nil when the instances should start again, or the context has ended.
func (r *localRun) serve(ctx context.Context, c *call, config function.Config, code *runner.Code, seen snapshot) error {
	broker, err := r.broker.open(ctx, c.session)
	if err != nil {
		return err
	}
	instances, err := r.start(c.session.Env, config, code, broker)
	if err != nil {
		return errors.Join(err, broker.close())
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		r.awaitChange(ctx, seen)
		cancel()
	})
	err = r.awaitRunning(ctx, c, config.FullName(), instances)
	if err == nil {
		broker.awaitLeaving(ctx)
	}
	cancel()
	watching.Wait()
	runner.Stop(instances...)
	return errors.Join(err, broker.close())
}

func (r *localRun) start(env []string, config function.Config, code *runner.Code, broker localBroker) (
	instances []*runner.Instance, err error,
) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if filepath.Ext(r.codePath) == ".py" {
		// As with Apache's runner, the file may import those beside it.
		paths := append([]string{filepath.Dir(r.codePath)}, filepath.SplitList(home.Env(env).Get("PYTHONPATH"))...)
		env = append(slices.Clip(env), "PYTHONPATH="+strings.Join(paths, string(filepath.ListSeparator)),
			"PYTHONPYCACHEPREFIX="+code.Dir()) // Python's own cache would miss two edits in one second.
	}
	spec := runner.Spec{
		Config:     config,
		Code:       func() (*runner.Code, error) { return code, nil },
		FunctionID: runner.NewUUID(),
		Version:    runner.NewUUID(),
		Broker:     broker.Broker,
		Env:        env,
		Dir:        dir,
		Home:       broker.home,
		State:      &r.state,
		Log:        r.log,
	}
	for index := range int(*config.Parallelism) {
		spec.ID = int(r.offset.Value) + index
		if r.metricsPort.Given {
			spec.MetricsPort = int(r.metricsPort.Value) + index
		}
		instances = append(instances, runner.Start(spec))
	}
	return instances, nil
}

// awaitRunning tells the user when all instances run. With --watch, one that cannot start waits for an edit.
func (r *localRun) awaitRunning(ctx context.Context, c *call, name function.Name, instances []*runner.Instance) error {
	for _, instance := range instances {
		for status := instance.Report(ctx).Status; !status.Running; status = instance.Report(ctx).Status {
			if status.Error != "" && !r.watch.Value {
				return fmt.Errorf("the function does not start: %s", status.Error)
			}
			if delay.For(ctx, statusInterval) != nil {
				return nil
			}
		}
	}
	_, _ = fmt.Fprintf(c.session.Stderr, "%s is running\n", name) // There is nowhere else to say it.
	return nil
}

// snapshot has the size and the time of each file that --watch looks at.
type snapshot map[string]string

func (r *localRun) snapshot() snapshot {
	paths := []string{r.codePath, r.common.file.Value}
	if filepath.Ext(r.codePath) == ".py" {
		dir := filepath.Dir(r.codePath)
		siblings, _ := os.ReadDir(dir) // A folder that has gone shows in the code's own path.
		for _, sibling := range siblings {
			if filepath.Ext(sibling.Name()) == ".py" {
				paths = append(paths, filepath.Join(dir, sibling.Name()))
			}
		}
	}
	found := snapshot{}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			found[path] = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
	}
	return found
}

// awaitChange returns when the context ends or, with --watch, when the files have changed and are still again.
func (r *localRun) awaitChange(ctx context.Context, seen snapshot) {
	if !r.watch.Value {
		<-ctx.Done()
		return
	}
	previous := seen
	for delay.For(ctx, watchInterval) == nil {
		current := r.snapshot()
		if !maps.Equal(current, seen) && maps.Equal(current, previous) {
			return
		}
		previous = current
	}
}
