package admin

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

func functionCommands() []command {
	kind := component{
		noun:     "function",
		root:     "/admin/v3/functions",
		builtIns: "/builtins",
		reload:   "/builtins/reload",
		list:     asSorted,
		deleted:  "Deleted successfully",
		example: "pulsar-admin functions create --name shout --py shout.py --classname shout --inputs words --output loud\n" +
			"pulsar-admin functions create --function-config-file shout.yaml --parallelism 4",
	}
	key := cmdline.String("-k,--key", "The key").Required()
	watch := cmdline.Bool("-w,--watch", "Show it every second until interrupted")
	state := cmdline.String("-s,--state", `JSON with "key" and one of "stringValue", "numberValue" and "byteValue"`).
		Required()
	source := cmdline.Path("--source-file", "The file").Formerly("--sourceFile").Required()
	stored := cmdline.String("--path", "Its path in the cluster's store").Required()
	rows := kind.commands(func() deployment { return newFunctionDeployment(kind) })
	for at, row := range rows {
		switch row.Name {
		case "create", "update":
			rows[at] = row.withWait()
		case "localrun":
			rows[at] = localRunCommand(newFunctionDeployment(kind))
		}
	}
	return append(rows,
		functionLogs(kind),
		kind.instances(command{
			Name: "stats", Short: "Show a function's counters", Call: "GET ~/stats",
			Print: parsed(func(out output.Printer, stats output.Value) error { return out.JSON(stats.KeepingNulls()) }),
		}),
		kind.one(command{
			Name: "querystate", Short: "Show a value of a function's state", Flags: flags{key, watch},
			Run: func(c *call) error { return showState(c, watch.Value) },
		}),
		kind.one(command{
			Name: "putstate", Short: "Set a value of a function's state", Flags: flags{state},
			Run: func(c *call) error {
				var value struct{ Key string }
				if err := json.Unmarshal([]byte(state.Value), &value); err != nil || value.Key == "" {
					return cmdline.Usagef(`Invalid value for option '--state': expected a JSON object with a "key"`)
				}
				return c.change("POST ~/state"+escapedPath(value.Key),
					rest.Form{{Name: "state", Value: json.RawMessage(state.Value)}})
			},
		}),
		kind.one(triggerFunction()),
		command{
			Name: "upload", Short: "Store a file of code in the cluster", Flags: flags{source, stored},
			Call: "POST " + kind.root + "/upload", Print: asResult("Uploaded successfully"),
			Body: func(*call) (any, error) {
				return rest.Form{
					{Name: "data", Value: rest.File(source.Value)},
					{Name: "path", Value: stored.Value},
				}, nil
			},
		},
		downloadFunction(kind),
	)
}

func showState(c *call, watch bool) error {
	for {
		err := c.show("GET ~/state/{--key}", parsed(output.Printer.FunctionState))
		if watch && api.StatusOf(err) == http.StatusNotFound {
			c.warn("%v", err)
		} else if err != nil || !watch {
			return err
		}
		if err := delay.For(c.ctx, time.Second); err != nil {
			return err
		}
	}
}

func triggerFunction() command {
	value := cmdline.String("--trigger-value", "The input").Formerly("--triggerValue")
	file := cmdline.Path("--trigger-file", "A file that holds the input").Formerly("--triggerFile")
	topic := cmdline.String("--topic", "The input topic to use, if it has several")
	return command{
		Name:    "trigger",
		Short:   "Give a function one input, and show its result",
		Flags:   flags{value, file, topic},
		Call:    "POST ~/trigger",
		Print:   asVerbatim,
		Example: "pulsar-admin functions trigger --name shout --trigger-value hello",
		Body: func(*call) (any, error) {
			var form rest.Form
			if file.Given {
				form = append(form, rest.Part{Name: "dataStream", Value: rest.File(file.Value)})
			}
			if value.Given {
				form = append(form, rest.Part{Name: "data", Value: value.Value})
			}
			if form == nil {
				return nil, either(value, file)
			}
			if topic.Value != "" {
				form = append(form, rest.Part{Name: "topic", Value: topic.Value})
			}
			return form, nil
		},
	}
}

func downloadFunction(kind component) command {
	const success = "Downloaded successfully"
	file := cmdline.Path("--destination-file", "The file to write").Formerly("--destinationFile").Required()
	stored := cmdline.String("--path", "A path that was given to 'upload', in place of a function's name")
	transform := cmdline.Bool("--transform-function", "The name is a sink's: save its transform function")
	row := kind.one(
		command{Name: "download", Short: "Save a function's code as a file", Flags: flags{file, stored, transform}},
	)
	resolveName := row.On.resolve
	row.On, row.Run = target{}, func(c *call) error {
		if stored.Given {
			return c.download("GET "+kind.root+"/download?path={--path}", file.Value, success)
		}
		if err := resolveName(c); err != nil {
			return err
		}
		return c.download("GET ~/download?transform-function={--transform-function}", file.Value, success)
	}
	return row
}
