package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"syscall"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// TokenPlugin is Pulsar's name for authentication by a token.
const TokenPlugin = "org.apache.pulsar.client.impl.auth.AuthenticationToken"

// maxBufferedTuples is what Apache's worker gives every instance.
const maxBufferedTuples = 1024

// goConf is the argument of -instance-conf. An SDK since March 2024 prefers Details to the fields that repeat it.
type goConf struct {
	ServiceURL      string `json:"pulsarServiceURL"`
	WebURL          string `json:"pulsarWebServiceUrl"`
	InstanceID      int    `json:"instanceID"`
	FunctionID      string `json:"funcID"`
	Version         string `json:"funcVersion"`
	MaxBuffered     int    `json:"maxBufTuples"`
	Port            int    `json:"port"`
	MetricsPort     int    `json:"metricsPort"`
	Cluster         string `json:"clusterName"`
	KillAfterIdleMs int    `json:"killAfterIdleMs"`
	HealthInterval  int    `json:"expectedHealthCheckInterval"`

	AuthPlugin     string `json:"clientAuthenticationPlugin"`
	AuthParams     string `json:"clientAuthenticationParameters"`
	TrustCertsFile string `json:"tlsTrustCertsFilePath"`
	AllowInsecure  bool   `json:"tlsAllowInsecureConnection"`
	VerifyHostname bool   `json:"tlsHostnameVerificationEnable"`

	Details     string `json:"functionDetails"`
	Tenant      string `json:"tenant"`
	Namespace   string `json:"nameSpace"`
	Name        string `json:"name"`
	ClassName   string `json:"className"`
	LogTopic    string `json:"logTopic"`
	Guarantee   int    `json:"processingGuarantees"`
	UserConfig  string `json:"userConfig"`
	Runtime     int    `json:"runtime"`
	AutoAck     bool   `json:"autoAck"`
	Parallelism int32  `json:"parallelism"`

	SubscriptionType  int               `json:"subscriptionType"`
	Subscription      string            `json:"subscriptionName"`
	Position          int               `json:"subscriptionPosition"`
	Cleanup           bool              `json:"cleanupSubscription"`
	TimeoutMs         int64             `json:"timeoutMs"`
	Inputs            map[string]string `json:"sourceInputSpecs"`
	FirstInput        string            `json:"sourceSpecsTopic"`
	ReceiverQueueSize int32             `json:"receiverQueueSize"`
	Output            string            `json:"sinkSpecsTopic"`
	OutputSchemaType  string            `json:"sinkSchemaType"`

	CPU  float64 `json:"cpu"`
	RAM  int64   `json:"ram"`
	Disk int64   `json:"disk"`
}

// goRuntime is Go's number in Function.proto. The maps below have the other enums' numbers.
const goRuntime = 3

func goConfOf(spec Spec, d details, ports *control) goConf {
	conf := goConf{
		ServiceURL:       spec.Broker.ServiceURL,
		WebURL:           spec.Broker.WebURL,
		InstanceID:       spec.ID,
		FunctionID:       spec.FunctionID,
		Version:          spec.Version,
		MaxBuffered:      maxBufferedTuples,
		Port:             ports.port,
		MetricsPort:      ports.metricsPort,
		Cluster:          spec.Broker.Cluster,
		AuthPlugin:       spec.Broker.AuthPlugin,
		AuthParams:       spec.Broker.AuthParams,
		TrustCertsFile:   spec.Broker.TrustCertsFile,
		AllowInsecure:    spec.Broker.AllowInsecure,
		VerifyHostname:   spec.Broker.VerifyHostname,
		Details:          jsonText(d),
		Tenant:           d.Tenant,
		Namespace:        d.Namespace,
		Name:             d.Name,
		ClassName:        d.ClassName,
		LogTopic:         d.LogTopic,
		Guarantee:        map[function.Guarantee]int{function.AtMostOnce: 1, function.Manual: 3}[d.Guarantee],
		UserConfig:       d.UserConfig,
		Runtime:          goRuntime,
		AutoAck:          d.AutoAck,
		Parallelism:      d.Parallelism,
		SubscriptionType: map[string]int{"FAILOVER": 1}[d.Source.SubscriptionType],
		Subscription:     d.Source.Subscription,
		Position:         map[string]int{"EARLIEST": 1}[d.Source.Position],
		Cleanup:          d.Source.Cleanup,
		TimeoutMs:        d.Source.TimeoutMs,
		Inputs:           map[string]string{},
		FirstInput:       spec.Config.InputNames()[0],
		Output:           d.Sink.Topic,
		OutputSchemaType: d.Sink.SchemaType,
		CPU:              d.Resources.CPU,
		RAM:              d.Resources.RAM,
		Disk:             d.Resources.Disk,
	}
	for topic, input := range d.Source.Inputs {
		input.Crypto = nil // The SDK cannot decrypt, and would panic at the names of that field's enums.
		conf.Inputs[topic] = jsonText(input)
	}
	if size := d.Source.Inputs[conf.FirstInput].ReceiverQueueSize; size != nil {
		conf.ReceiverQueueSize = size.Value
	}
	return conf
}

func launchGo(spec Spec, code *Code, log *logWriter) (*process, runtime, error) {
	ports, err := newControl(spec)
	if err != nil {
		return nil, nil, err
	}
	spec.Broker, err = withTokenInFile(spec, code)
	if err != nil {
		return nil, nil, err
	}
	conf := goConfOf(spec, detailsOf(spec.Config, code), ports)
	command, err := newCommand(spec, code, code.file, "-instance-conf", jsonText(conf))
	if err != nil {
		return nil, nil, err
	}
	child, err := startProcess(command, log)
	if errors.Is(err, syscall.ENOEXEC) {
		err = fmt.Errorf("%s is not a program for %s/%s: upload what 'go build' makes for that system",
			filepath.Base(code.file), goruntime.GOOS, goruntime.GOARCH)
	}
	return child, ports, err
}

// withTokenInFile keeps a token off the command line, which every user of the machine can read.
func withTokenInFile(spec Spec, code *Code) (Broker, error) {
	broker := spec.Broker
	if broker.AuthPlugin != TokenPlugin || strings.HasPrefix(broker.AuthParams, "file:") {
		return broker, nil
	}
	token := strings.TrimPrefix(broker.AuthParams, "token:")
	path := filepath.Join(code.dir, fmt.Sprint("token-", spec.ID))
	broker.AuthParams = "file://" + filepath.ToSlash(path)
	return broker, os.WriteFile(path, []byte(token), 0o600)
}
