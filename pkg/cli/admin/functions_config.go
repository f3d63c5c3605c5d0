package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

type functionConfig struct {
	commonConfig
	inputConfig
	outputConfig
	Jar          string `json:"jar,omitzero"`
	Py           string `json:"py,omitzero"`
	Go           string `json:"go,omitzero"`
	FunctionType string `json:"functionType,omitzero"`
	Runtime      string `json:"runtime,omitzero"`
	FQFN         string `json:"fqfn,omitzero"`

	Subscription       string            `json:"subName,omitzero"`
	Position           string            `json:"subscriptionPosition"`
	SkipToLatest       *bool             `json:"skipToLatest,omitzero"`
	CustomSerdeInputs  map[string]string `json:"customSerdeInputs,omitzero"`
	CustomSchemaInputs map[string]string `json:"customSchemaInputs,omitzero"`
	InputTypeClassName string            `json:"inputTypeClassName,omitzero"`

	Output               string            `json:"output,omitzero"`
	OutputSchemaType     string            `json:"outputSchemaType"`
	CustomSchemaOutputs  map[string]string `json:"customSchemaOutputs,omitzero"`
	OutputTypeClassName  string            `json:"outputTypeClassName,omitzero"`
	OutputSerdeClassName string            `json:"outputSerdeClassName,omitzero"`
	ForwardProperties    bool              `json:"forwardSourceMessageProperty"`

	UserConfig              map[string]any `json:"userConfig,omitzero"`
	Window                  windowConfig   `json:"windowConfig,omitzero"`
	MaxPendingAsyncRequests *int32         `json:"maxPendingAsyncRequests,omitzero"`
	ExposeAdminClient       *bool          `json:"exposePulsarAdminClientEnabled,omitzero"`
}

type windowConfig struct {
	LengthCount                   *int32 `json:"windowLengthCount,omitzero"`
	LengthMs                      *int64 `json:"windowLengthDurationMs,omitzero"`
	IntervalCount                 *int32 `json:"slidingIntervalCount,omitzero"`
	IntervalMs                    *int64 `json:"slidingIntervalDurationMs,omitzero"`
	LateDataTopic                 string `json:"lateDataTopic,omitzero"`
	MaxLagMs                      *int64 `json:"maxLagMs,omitzero"`
	WatermarkEmitIntervalMs       *int64 `json:"watermarkEmitIntervalMs,omitzero"`
	TimestampExtractorClassName   string `json:"timestampExtractorClassName,omitzero"`
	ActualWindowFunctionClassName string `json:"actualWindowFunctionClassName,omitzero"`
	ProcessingGuarantees          string `json:"processingGuarantees,omitzero"`
}

// reset forgets what has been read, so that a file can be read again.
func (f *functionConfig) reset() {
	*f = functionConfig{commonConfig: commonConfig{file: f.file}, Position: "Latest", ForwardProperties: true}
}

func newFunctionDeployment(kind component) deployment {
	f := new(functionConfig)
	f.reset()
	jar := cmdline.Path("--jar", "The Java code: a file to upload, or a URL from which the cluster fetches it")
	builtInType := cmdline.String("-t,--function-type", "One of 'available-functions', in place of code")
	settings := slices.Concat(f.commonFlags(kind, f), overrides{
		onto(&f.Jar, jar),
		onto(&f.Py, cmdline.Path("--py", "The same for Python code")),
		onto(&f.Go, cmdline.Path("--go", "The same for a Go executable")),
		readLater(builtInType),
		ontoJSON(
			&f.UserConfig,
			cmdline.String("--user-config", "The function's own settings").Formerly("--userConfig"),
		),
	}, f.inputFlags("--max-message-retries", inputNames{&f.Subscription, &f.Position, &f.CustomSerdeInputs, &f.CustomSchemaInputs}), overrides{
		ontoOptional(
			&f.SkipToLatest,
			cmdline.BoolWithValue("--skip-to-latest", "Whether it skips the backlog each time that it starts"),
		),
		onto(&f.InputTypeClassName, cmdline.String("--input-type-class-name", "The class of its input")),
		onto(&f.Output, cmdline.String("-o,--output", "The topic that gets its results")),
		onto(
			&f.OutputSchemaType,
			cmdline.String("-st,--schema-type", "The schema of its results, such as avro or json, or a class"),
		),
		ontoJSON(
			&f.CustomSchemaOutputs,
			cmdline.String("--custom-schema-outputs", "For each topic that it writes, a schema"),
		),
		onto(&f.OutputTypeClassName, cmdline.String("--output-type-class-name", "The class of its results")),
		onto(
			&f.OutputSerdeClassName,
			cmdline.String("--output-serde-classname", "The SerDe class of its results").
				Formerly("--outputSerdeClassName"),
		),
		onto(
			&f.ForwardProperties,
			cmdline.BoolWithValue("--forward-source-message-property", "Whether a result gets its input's properties").
				Default("true"),
		),
	}, f.outputFlags(), overrides{
		ontoOptional(
			&f.Window.LengthCount,
			cmdline.Int32("--window-length-count", "The messages in a window").Formerly("--windowLengthCount"),
		),
		ontoOptional(
			&f.Window.LengthMs,
			cmdline.Int64("--window-length-duration-ms", "The milliseconds in a window").
				Formerly("--windowLengthDurationMs"),
		),
		ontoOptional(
			&f.Window.IntervalCount,
			cmdline.Int32("--sliding-interval-count", "The messages from one window to the next").
				Formerly("--slidingIntervalCount"),
		),
		ontoOptional(
			&f.Window.IntervalMs,
			cmdline.Int64("--sliding-interval-duration-ms", "The milliseconds from one window to the next").
				Formerly("--slidingIntervalDurationMs"),
		),
	})
	return deployment{f, &f.commonConfig, settings, func(_ *call, isNew bool) (string, error) {
		if jar.Given && builtInType.Given {
			return "", either(jar, builtInType)
		}
		if name := cmp.Or(builtInType.Value, f.FunctionType); name != "" && !jar.Given {
			f.Jar = builtInScheme + name
		}
		f.Name = cmp.Or(f.Name, f.ClassName[strings.LastIndex(f.ClassName, ".")+1:])
		code := slices.DeleteFunc([]string{f.Jar, f.Py, f.Go}, func(place string) bool { return place == "" })
		if len(code) > 1 || isNew && len(code) == 0 {
			return "", cmdline.Usagef("Need to specify exactly one of --jar, --py, --go and --function-type")
		}
		if isNew && f.ClassName == "" && f.Go == "" && !strings.HasPrefix(f.Jar, builtInScheme) {
			return "", cmdline.Usagef("Missing required option: '--classname=<text>'")
		}
		return cmp.Or(code...), f.completeInputs(f.Position)
	}}
}
