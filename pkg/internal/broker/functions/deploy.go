package functions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// maxParallelism keeps a slip of the finger from starting thousands of processes on one machine.
const maxParallelism = 128

// notRun is why no instance runs in a broker that lives for one command.
const notRun = "an in-process broker runs no instances: they start with 'pulsar-daemon start standalone'"

// Namespace is the one that Pulsar's worker keeps for itself, and that scripts may expect.
func Namespace() names.Namespace { return names.Namespace{Tenant: "public", Name: "functions"} }

// Upload is code that has come with a request.
type Upload struct {
	name string
	file *os.File
}

// Receive keeps the code in a file until the request is over. The caller closes the Upload.
func (w *Worker) Receive(fileName string, content io.Reader) (*Upload, error) {
	if err := os.MkdirAll(w.options.WorkDir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(w.options.WorkDir, "upload-")
	if err != nil {
		return nil, err
	}
	upload := &Upload{name: fileName, file: file}
	size, err := io.Copy(file, io.LimitReader(content, runner.MaxCodeBytes+1))
	if size > runner.MaxCodeBytes {
		err = api.Refuse(http.StatusRequestEntityTooLarge,
			"A function's code has at most %d bytes", runner.MaxCodeBytes)
	}
	if err != nil {
		upload.Close()
		return nil, err
	}
	return upload, nil
}

// Close does nothing to nil.
func (u *Upload) Close() {
	if u != nil {
		_ = errors.Join(u.file.Close(), os.Remove(u.file.Name())) // The worker's folder goes when that closes.
	}
}

func (u *Upload) content() io.Reader { return io.NewSectionReader(u.file, 0, runner.MaxCodeBytes) }

// Request asks to create or to update a function. Its Config and its Code are nil if they were not sent.
type Request struct {
	Name   function.Name
	Config *function.Config
	Code   *Upload
	Owner  records.FunctionOwner
	// RenewsOwner asks for an update even if nothing changes but who made it.
	RenewsOwner bool
}

// Create returns when the function is stored and has its subscriptions, so it misses no message that is sent later.
// It does not wait for the instances. The warning may be empty.
func (w *Worker) Create(ctx context.Context, request Request) (warning string, err error) {
	if request.Config == nil {
		return "", function.Refuse("Function config is not provided")
	}
	if err := cmp.Or(request.Name.Check(), w.checkNamespace(request.Name.Namespace)); err != nil {
		return "", err
	}
	done, err := w.awaitTurn(ctx, request.Name)
	if err != nil {
		return "", err
	}
	defer done()
	if _, err := w.find(request.Name); err == nil {
		return "", function.Refuse("Function %s already exists", request.Name.Local)
	}
	if builtIn, ok := strings.CutPrefix(request.Config.CodePath(), "builtin://"); ok {
		return "", function.Refuse("The bundled broker has no built-in functions, such as %s: upload its file", builtIn)
	}
	if request.Code == nil {
		return "", function.Refuse("Function Package is not provided")
	}
	config, err := request.Config.Named(request.Name).Complete()
	if err != nil {
		return "", err
	}
	d, warning, err := w.deploy(records.Function{Config: config, ID: runner.NewUUID()}, request)
	if err != nil {
		return "", err
	}
	if err := errors.Join(w.options.Broker.EnsureNamespace(Namespace()), w.removeLogs(d.name())); err != nil {
		w.options.Logger.Warn("a new function's surroundings could not be set up", "function", d.name(), "error", err)
	}
	w.subscribe(d)
	w.launch(d, d.wanted())
	w.options.Logger.Info("created a function", "function", d.name(), "runtime", config.Runtime, "role", d.Owner.Role)
	return warning, nil
}

func (w *Worker) checkNamespace(ns names.Namespace) error {
	hasTenant, err := w.options.Broker.HasTenant(ns.Tenant)
	if err != nil || !hasTenant {
		return cmp.Or(err, function.Refuse("Tenant does not exist"))
	}
	hasNamespace, err := w.options.Broker.HasNamespace(ns)
	if err != nil || !hasNamespace {
		return cmp.Or(err, function.Refuse("Namespace does not exist"))
	}
	return nil
}

// Update returns when the old instances have ended, so no later message meets the old code.
func (w *Worker) Update(ctx context.Context, request Request) (warning string, err error) {
	if request.Config == nil {
		return "", function.Refuse("Function config is not provided")
	}
	done, err := w.awaitTurn(ctx, request.Name)
	if err != nil {
		return "", err
	}
	defer done()
	old, err := w.find(request.Name)
	if err != nil {
		return "", function.Refuse("%v", err) // Pulsar's status here is not 404.
	}
	record := old.Function
	record.Config, err = old.Config.Updated(request.Config.Named(request.Name))
	if err != nil {
		return "", err
	}
	if record.Config.Equal(old.Config) && request.Code == nil && !request.RenewsOwner {
		return "", function.Refuse("Update contains no change")
	}
	record.Stopped = stoppedAfter(old, int(min(*record.Config.Parallelism, maxParallelism)))
	d, warning, err := w.deploy(record, request)
	if err != nil {
		return "", err
	}
	w.retire(old)
	w.launch(d, d.wanted())
	w.options.Logger.Info("updated a function", "function", d.name(), "role", d.Owner.Role)
	return warning, nil
}

// stoppedAfter keeps each instance as it was. The new instances of a function that is wholly stopped are stopped too.
func stoppedAfter(old *deployment, parallelism int) (stopped []int) {
	for id := range parallelism {
		if old.isStopped(id) || len(old.wanted()) == 0 {
			stopped = append(stopped, id)
		}
	}
	return stopped
}

// deploy checks the code by unpacking it, and then stores the function as the request's owner's.
func (w *Worker) deploy(record records.Function, request Request) (_ *deployment, warning string, err error) {
	if *record.Config.Parallelism > maxParallelism {
		return nil, "", function.Refuse("The bundled broker runs at most %d instances of a function", maxParallelism)
	}
	if record.Config.Runtime == function.Java {
		if err := runner.CheckJava(w.options.Home, w.options.Env); err != nil {
			return nil, "", err
		}
	}
	record.Version = runner.NewUUID()
	record.Owner = request.Owner
	var code *runner.Code
	if request.Code == nil {
		code, err = w.unpackStored(record)
	} else {
		record.Config = record.Config.WithCodePath(
			runner.FileName(cmp.Or(request.Code.name, request.Config.CodePath())),
		)
		code, err = runner.Unpack(record.Config, w.options.WorkDir, func(out io.Writer) error {
			_, err := io.Copy(out, request.Code.content())
			return err
		})
	}
	if err != nil {
		return nil, "", err
	}
	record.Config.ClassName = code.ClassName
	if err := w.save(&record, request.Code); err != nil {
		return nil, "", errors.Join(err, code.Remove())
	}
	warnings := []string{record.Config.Warning(), code.Warning}
	if w.options.Ephemeral {
		warnings = append(warnings, notRun)
	}
	warnings = slices.DeleteFunc(warnings, func(text string) bool { return text == "" })
	return w.newDeployment(record, code), strings.Join(warnings, "; "), nil
}

func (w *Worker) save(record *records.Function, upload *Upload) (err error) {
	if upload == nil {
		return w.store.put(*record)
	}
	name := record.Config.FullName()
	record.Code, err = w.store.writeCode(name, upload.content())
	if err != nil {
		return err
	}
	if err := w.store.put(*record); err != nil {
		return fmt.Errorf("store the function %s: %w", name, err) // The next put or load deletes the code.
	}
	return nil
}

// Delete removes a function with its state, and its subscriptions unless its config keeps them. Its logs stay.
func (w *Worker) Delete(ctx context.Context, name function.Name) error {
	return w.change(ctx, name, func(d *deployment) error { return w.delete(ctx, name, d) })
}

func (w *Worker) delete(ctx context.Context, name function.Name, d *deployment) error {
	halted := d.halt(d.everyInstance())
	if err := w.store.delete(name); err != nil {
		w.launch(halted, halted.wanted())
		return err
	}
	w.mu.Lock()
	delete(w.functions, name)
	w.mu.Unlock()
	w.retire(halted)
	if function.IsTrue(d.Config.CleanupSubscription) {
		w.unsubscribe(context.WithoutCancel(ctx), d)
	}
	w.options.Logger.Info("deleted a function", "function", name)
	return nil
}

// Download returns the size of a function's code, and a function that writes it.
func (w *Worker) Download(name function.Name) (size int64, write func(io.Writer) error, err error) {
	d, err := w.find(name)
	if err != nil {
		return 0, nil, err
	}
	if err := w.store.readCode(name, d.Code, io.Discard); err != nil {
		return 0, nil, err
	}
	return d.Code.Size, func(out io.Writer) error { return w.store.readCode(name, d.Code, out) }, nil
}
