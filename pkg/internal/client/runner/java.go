package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// javaLogging sends an instance's log to its output, where the supervisor gathers it.
// The exception that ends the function also goes to a file, because the JVM logs much after it, and exits with 0.
const javaLogging = `appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d{ISO8601_OFFSET_DATE_TIME_HHMM} [%t] %-5level %logger{36} - %msg%n
rootLogger.level = info
rootLogger.appenderRef.out.ref = out

appender.fatal.type = File
appender.fatal.name = fatal
appender.fatal.fileName = ${sys:pulsarkit.fatal}
appender.fatal.layout.type = PatternLayout
appender.fatal.layout.pattern = %throwable
appender.fatal.filter.only.type = RegexFilter
appender.fatal.filter.only.regex = .*Uncaught exception in Java Instance.*
appender.fatal.filter.only.onMatch = ACCEPT
appender.fatal.filter.only.onMismatch = DENY
logger.instance.name = org.apache.pulsar.functions.instance.JavaInstanceRunnable
logger.instance.level = info
logger.instance.appenderRef.fatal.ref = fatal
`

// jvm is a Java instance.
type jvm struct {
	*control
	fatalFile string
}

// watch returns the innermost cause of the exception that has ended the function, if one has.
func (j jvm) watch(ctx context.Context) (failure string) {
	failure = j.control.watch(ctx)
	trace, _ := os.ReadFile(j.fatalFile) // It is missing if the JVM did not get that far.
	first, _, _ := strings.Cut(string(trace), "\n")
	failure = cmp.Or(first, failure)
	for line := range strings.Lines(string(trace)) {
		if cause, isCause := strings.CutPrefix(line, "Caused by: "); isCause {
			failure = cause
		}
	}
	return strings.TrimSpace(failure)
}

// javaRuntime is where a release of Apache Pulsar has the parts of a Java instance.
type javaRuntime struct{ java, instanceJar, libraries string }

// CheckJava says what is missing for a Java function, with an *api.Error.
func CheckJava(home string, env []string) error {
	_, err := findJava(home, env)
	return err
}

func findJava(home string, env []string) (javaRuntime, error) {
	found := javaRuntime{
		instanceJar: filepath.Join(home, "instances", "java-instance.jar"),
		libraries:   filepath.Join(home, "lib"),
	}
	if home == "" {
		return found, function.Refuse(
			"A Java function needs the files of an Apache Pulsar release in the broker's home, " +
				"and this broker has no home: use pulsar-daemon",
		)
	}
	var missing []string
	if !exists(found.instanceJar) {
		missing = append(missing, found.instanceJar)
	}
	jars, _ := os.ReadDir(found.libraries) // A folder that cannot be read lacks the jar too.
	isRuntime := func(jar os.DirEntry) bool { return strings.Contains(jar.Name(), "pulsar-functions-runtime") }
	if !slices.ContainsFunc(jars, isRuntime) {
		missing = append(missing, "the jars of "+found.libraries)
	}
	var hasJava bool
	found.java, hasJava = findProgram([]string{"PATH=" + filepath.Join(variable(env, "JAVA_HOME"), "bin")}, "java")
	if !hasJava {
		found.java, hasJava = findProgram(env, "java")
	}
	if !hasJava {
		missing = append(missing, "java on the PATH")
	}
	if missing != nil {
		return found, function.Refuse("A Java function needs a JVM, and instances/java-instance.jar and lib/ "+
			"of an Apache Pulsar release in the home. Missing: %s", strings.Join(missing, "; "))
	}
	return found, nil
}

func launchJava(spec Spec, code *Code, log *logWriter) (*process, runtime, error) {
	found, err := findJava(spec.Home, spec.Env)
	if err != nil {
		return nil, nil, err
	}
	ports, err := newControl(spec)
	if err != nil {
		return nil, nil, err
	}
	spec.Broker, err = withTokenInFile(spec, code)
	if err != nil {
		return nil, nil, err
	}
	command, err := newCommand(spec, code, found.java)
	if err != nil {
		return nil, nil, err
	}
	logging := filepath.Join(code.dirOf(spec.ID), "log4j2.properties")
	if err := os.WriteFile(logging, []byte(javaLogging), 0o600); err != nil {
		return nil, nil, err
	}
	instance := jvm{control: ports, fatalFile: filepath.Join(code.dirOf(spec.ID), "fatal.txt")}
	if err := os.RemoveAll(instance.fatalFile); err != nil {
		return nil, nil, err
	}
	command.Args = append(command.Args, "-Dpulsarkit.fatal="+instance.fatalFile)
	ports.awaitsMetrics = true
	d := detailsOf(spec.Config, code)
	var secrets []string
	d.Secrets, secrets, err = secretsAsVariables(spec.Config.Secrets)
	if err != nil {
		return nil, nil, err
	}
	command.Env = append(command.Env, secrets...)
	command.Args = slices.Concat(command.Args, jvmOptions(spec.Config, found, logging), []string{
		"org.apache.pulsar.functions.instance.JavaInstanceMain",
		"--jar", code.file,
		"--function_details", jsonText(d),
		"--port", strconv.Itoa(ports.port),
		"--metrics_port", strconv.Itoa(ports.metricsPort),
		"--nar_extraction_directory", code.dirOf(spec.ID),
	}, instanceOptions(spec))
	child, err := startProcess(command, log)
	return child, instance, err
}

// secretsAsVariables passes secrets through the environment, because the instance logs the details that name them.
func secretsAsVariables(secrets function.Values) (named string, variables []string, err error) {
	placeholders := function.Values{}
	for name, raw := range secrets {
		value := string(raw)
		_ = json.Unmarshal(raw, &value) // What is not a string stays JSON.
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return "", nil, errors.New("a Java function's secret is a variable of its environment, which " +
				strconv.Quote(name) + " cannot be")
		}
		placeholders[name] = json.RawMessage(`""`)
		variables = append(variables, name+"="+value)
	}
	return valuesText(placeholders), variables, nil
}

// jvmOptions ends with the user's own, so that those win.
func jvmOptions(config function.Config, found javaRuntime, logging string) []string {
	return append([]string{
		"-cp", found.instanceJar,
		"-Dpulsar.functions.instance.classpath=" + found.libraries,
		"-Dlog4j.configurationFile=" + logging,
		"-Dio.netty.tryReflectionSetAccessible=true",
		"-Dio.grpc.netty.shaded.io.netty.tryReflectionSetAccessible=true",
		"--add-opens", "java.base/java.nio=ALL-UNNAMED",
		"--add-opens", "java.base/jdk.internal.misc=ALL-UNNAMED",
		"--add-opens", "java.base/java.util.zip=ALL-UNNAMED",
		fmt.Sprint("-Xmx", *config.Resources.RAM),
	}, strings.Fields(config.RuntimeFlags)...)
}

func instanceOptions(spec Spec) []string {
	broker := spec.Broker
	options := []string{
		"--instance_id", strconv.Itoa(spec.ID),
		"--function_id", spec.FunctionID,
		"--function_version", spec.Version,
		"--cluster_name", broker.Cluster,
		"--pulsar_serviceurl", broker.ServiceURL,
		"--max_buffered_tuples", strconv.Itoa(maxBufferedTuples),
		"--pending_async_requests", fmt.Sprint(*cmp.Or(spec.Config.MaxPendingAsync, new(int32(1000)))),
		"--expected_healthcheck_interval", "0", // The supervisor restarts it, and takes it along when it ends.
		"--secrets_provider", "org.apache.pulsar.functions.secretsprovider.EnvironmentBasedSecretsProvider",
		"--use_tls", strconv.FormatBool(broker.UseTLS),
		"--tls_allow_insecure", strconv.FormatBool(broker.AllowInsecure),
		"--hostname_verification_enabled", strconv.FormatBool(broker.VerifyHostname),
	}
	if broker.AuthPlugin != "" {
		options = append(options, "--client_auth_plugin", broker.AuthPlugin, "--client_auth_params", broker.AuthParams)
	}
	if broker.TrustCertsFile != "" {
		options = append(options, "--tls_trust_cert_path", broker.TrustCertsFile)
	}
	return options
}
