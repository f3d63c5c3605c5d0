package admin

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const followInterval = 100 * time.Millisecond

func functionLogs(kind component) command {
	var name componentName
	naming := name.flags(kind)
	instance := cmdline.Int32("--instance-id", "Only this instance; the first is 0")
	follow := cmdline.Bool("-f,--follow", "Go on printing what is added, until interrupted")
	resolve := func(c *call) (err error) {
		if err := naming.apply(c); err != nil {
			return err
		}
		if err := name.takeArgs(c.args); err != nil {
			return err
		}
		c.path, err = name.path(kind)
		return err
	}
	return command{
		Name:  "logs",
		Short: "Print the log of a function on the bundled broker",
		Long: "Print what a function has logged and printed, and why its instances have ended.\n\n" +
			"<name> is its name, or tenant/namespace/name. With several instances, a line starts with its instance's id.",
		Example: "pulsar-admin functions logs shout --follow",
		On:      target{args: []string{"name..."}, resolve: resolve},
		Flags:   append(naming.flags(), instance, follow),
		Run: func(c *call) error {
			return c.out.Series(func(out output.Printer) error {
				logs := &logPrinter{call: c, out: out, only: instance.Pointer(), tails: map[int32]*logTail{}}
				return logs.run(follow.Value)
			})
		},
	}
}

// takeArgs reads a name that is given without a flag.
func (n *componentName) takeArgs(args []string) error {
	if len(args) == 0 {
		return nil
	}
	if len(args) > 1 || n.Name != "" {
		return cmdline.Usagef("Give the name of one function, once")
	}
	parts := strings.Split(args[0], "/")
	switch {
	case len(parts) == 1:
		n.Name = args[0]
	case len(parts) == 3 && n.Tenant+n.Namespace == "":
		*n = componentName{Tenant: parts[0], Namespace: parts[1], Name: parts[2]}
	default:
		return cmdline.Usagef("%s is neither a name nor, without --tenant and --namespace, tenant/namespace/name",
			cmdline.Quote(args[0]))
	}
	return nil
}

// logPrinter prints the logs of one instance, or of all if only is nil.
type logPrinter struct {
	*call
	out   output.Printer
	only  *int32
	tails map[int32]*logTail
}

// logTail is how far one log has been read.
type logTail struct {
	offset int64
	// partial is the start of a line whose end is in the next piece.
	partial []byte
}

func (p *logPrinter) run(follows bool) error {
	for {
		if err := p.printNew(); err != nil || !follows {
			return err
		}
		if err := p.session.letHolderLeave(); err != nil {
			return err
		}
		if err := delay.For(p.ctx, followInterval); err != nil {
			return err
		}
	}
}

// printNew asks for the parallelism each time, because an update may change it.
func (p *logPrinter) printNew() error {
	config, err := fetch[struct{ Parallelism int32 }](p.call, "GET ~")
	if err != nil {
		return err
	}
	if p.only != nil {
		return p.printInstance(*p.only, "")
	}
	for id := range config.Parallelism {
		prefix := ""
		if config.Parallelism > 1 {
			prefix = fmt.Sprintf("%d | ", id)
		}
		if err := p.printInstance(id, prefix); err != nil {
			return err
		}
	}
	return nil
}

func (p *logPrinter) printInstance(id int32, prefix string) error {
	if p.tails[id] == nil {
		p.tails[id] = &logTail{}
	}
	tail := p.tails[id]
	for {
		response, err := p.send(fmt.Sprintf("GET ~/%d/log?offset=%d", id, tail.offset), nil)
		if api.StatusOf(err) == http.StatusNotFound && !api.IsMissing(err) {
			return errors.New("only the bundled broker serves logs: Apache Pulsar keeps them in logs/functions " +
				"on each worker, and sends them to the function's --log-topic")
		}
		if err != nil {
			return err
		}
		tail.offset, err = strconv.ParseInt(response.Header.Get(function.LogOffsetHeader), 10, 64)
		if err != nil {
			return fmt.Errorf("the answer is not a function's log: %w", err)
		}
		if len(response.Body) == 0 {
			return nil
		}
		tail.partial = append(tail.partial, response.Body...)
		end := bytes.LastIndexByte(tail.partial, '\n') + 1
		for line := range strings.Lines(string(tail.partial[:end])) {
			line = strings.TrimSuffix(line, "\n")
			record := output.Value{Kind: output.Object}.With("instanceId", output.Number(int64(id)))
			if err := p.out.LineFor(record.With("line", output.Text(line)), prefix+line); err != nil {
				return err
			}
		}
		tail.partial = tail.partial[end:]
	}
}
