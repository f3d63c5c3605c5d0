package daemon

import (
	"fmt"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/home"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

type standaloneFlags struct {
	config, advertised, setup *cmdline.Value[string]
	wipe, noFunctions         *cmdline.Value[bool]
	// detached is how start tells the process that it has made to take the pid file and log to the log file.
	detached *cmdline.Value[bool]
	// granted ask for what is so anyway, ignored are about parts that the bundled broker lacks,
	// and refused would leave no broker.
	granted, ignored, refused []cmdline.Flag
}

func newStandaloneFlags() *standaloneFlags {
	return &standaloneFlags{
		config: cmdline.Path(
			"-c,--config",
			"The settings file; else $PULSAR_STANDALONE_CONF, else conf/standalone.conf if it exists",
		),
		advertised: cmdline.String("-a,--advertised-address", "The host that lookups answer"),
		setup: cmdline.Path(
			"--setup",
			"A file as 'pulsar-admin export' writes it, which is applied before the ports open; else $PULSAR_SETUP",
		),
		wipe:        cmdline.Bool("--wipe-data", "Delete the broker's stored data first"),
		noFunctions: cmdline.Bool("-nfw,--no-functions-worker", "Run no functions, and refuse the requests about them"),
		detached:    cmdline.Bool("--detached", "").Hidden(),
		granted: []cmdline.Flag{
			cmdline.Bool("-nss,--no-stream-storage", "Accepted: functions keep their state with the broker's data"),
		},
		ignored: []cmdline.Flag{
			cmdline.String("--metadata-dir", "").Hidden(), cmdline.String("--metadata-url", "").Hidden(),
			cmdline.String("--bookkeeper-dir", "").Hidden(), cmdline.String("--zookeeper-dir", "").Hidden(),
			cmdline.Int32("--bookkeeper-port", "").Hidden(), cmdline.Int32("--zookeeper-port", "").Hidden(),
			cmdline.Int32("--num-bookies", "").Hidden(), cmdline.Int32("--stream-storage-port", "").Hidden(),
			cmdline.String("-fwc,--functions-worker-conf", "").Hidden(),
		},
		refused: []cmdline.Flag{
			cmdline.Bool("--no-broker", "").
				Hidden(),
			cmdline.Bool("--only-broker", "").Hidden(),
			cmdline.Bool("-g,--generate-docs", "").Hidden(),
		},
	}
}

func (f *standaloneFlags) all() []cmdline.Flag {
	return slices.Concat(
		[]cmdline.Flag{f.config, f.advertised, f.setup, f.wipe, f.noFunctions},
		f.granted,
		f.ignored,
		f.refused,
	)
}

// forward returns the flags that the process in the background needs.
func (f *standaloneFlags) forward() (args []string) {
	for _, flag := range []cmdline.Flag{f.config, f.advertised, f.setup, f.wipe, f.noFunctions} {
		if spec := flag.Describe(); spec.Given {
			args = append(args, fmt.Sprintf("%s=%v", spec.Name(), flag.Get()))
		}
	}
	return append(args, f.detached.Name())
}

func (f *standaloneFlags) settings(h home.Home) (*settings.Broker, settings.Notes, error) {
	for _, flag := range f.refused {
		if spec := flag.Describe(); spec.Given {
			return nil, settings.Notes{}, cmdline.Usagef(
				"%s is not supported: the bundled broker is one process, without ZooKeeper or BookKeeper",
				spec.Name(),
			)
		}
	}
	overrides := map[string]string{}
	if f.advertised.Given {
		overrides["advertisedAddress"] = f.advertised.Value
	}
	parsed, notes, err := h.BrokerSettings(f.config.Value, overrides)
	for _, flag := range f.ignored {
		if spec := flag.Describe(); spec.Given {
			notes.Warnings = append(
				notes.Warnings,
				fmt.Sprintf("%s has no effect: the bundled broker has no such part, and keeps its data in %s",
					spec.Name(), h.DataDir()),
			)
		}
	}
	return parsed, notes, err
}
