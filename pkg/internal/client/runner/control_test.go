package runner

import (
	"encoding/binary"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func numberField(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

func doubleField(field protowire.Number, value float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, field, protowire.Fixed64Type), math.Float64bits(value))
}

func bytesField(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

// controlOf asks a gRPC server that has a reply for each method.
func controlOf(t *testing.T, replies map[string][]byte) *control {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := replies[path.Base(r.URL.Path)]
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		must(w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply))), reply...)))
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c := must(newControl(Spec{}))
	c.port = server.Listener.Addr().(*net.TCPAddr).Port
	t.Cleanup(c.client.CloseIdleConnections)
	return c
}

func TestAGoOrJavaInstanceIsAskedOverGRPC(t *testing.T) {
	c := controlOf(t, map[string][]byte{
		"GetFunctionStatus": slices.Concat(
			numberField(1, 1),
			numberField(17, 7),
			numberField(5, 6),
			numberField(6, 1),
			bytesField(7, bytesField(1, []byte("bad")), numberField(2, 99)),
			doubleField(12, 1.5),
			numberField(13, 100),
		),
		"GetMetrics": slices.Concat(numberField(2, 7), numberField(4, 6), doubleField(7, 1.5), numberField(10, 3),
			doubleField(15, math.NaN()), bytesField(9, bytesField(1, []byte("m")), doubleField(2, 2))),
	})
	report, isRunning := c.report(t.Context())
	want := `{"Status":{"running":false,"error":"","numRestarts":0,"numReceived":7,"numSuccessfullyProcessed":6,` +
		`"numUserExceptions":1,"latestUserExceptions":[{"exceptionString":"bad","timestampMs":99}],` +
		`"numSystemExceptions":0,"latestSystemExceptions":null,"averageLatency":1.5,"lastInvocationTime":100,"workerId":""},` +
		`"Metrics":{"receivedTotal":7,"processedSuccessfullyTotal":6,"systemExceptionsTotal":0,"userExceptionsTotal":0,` +
		`"avgProcessLatency":1.5,"1min":{"receivedTotal":3,"processedSuccessfullyTotal":0,"systemExceptionsTotal":0,` +
		`"userExceptionsTotal":0,"avgProcessLatency":null},"lastInvocation":null,"userMetrics":{"m":2.0}}}`
	if got := jsonText(report); !isRunning || got != want {
		t.Errorf("got  %v %s\nwant %s", isRunning, got, want)
	}
}

func TestAJVMWhoseFunctionHasDiedIsGivenUp(t *testing.T) {
	t.Parallel()
	c := controlOf(t, map[string][]byte{"GetFunctionStatus": bytesField(2, []byte("no such class"))})
	if _, isRunning := c.report(t.Context()); isRunning {
		t.Error("it is said to run")
	}
	if failure := c.watch(t.Context()); failure != "no such class" {
		t.Error(failure)
	}
}

func TestAWindowRunsInsidePulsarsExecutor(t *testing.T) {
	config := configOf(`{"jar":"f.jar","className":"F","windowConfig":{"windowLengthCount":2},"timeoutMs":5}`)
	want := `{"tenant":"public","namespace":"default","name":"f",` +
		`"className":"org.apache.pulsar.functions.windowing.WindowFunctionExecutor","processingGuarantees":"MANUAL",` +
		`"userConfig":"{\"__WINDOWCONFIGS__\":{\"windowLengthCount\":2,\"slidingIntervalCount\":2,` +
		`\"actualWindowFunctionClassName\":\"F\",\"processingGuarantees\":\"ATLEAST_ONCE\"}}","runtime":"JAVA","parallelism":1,` +
		`"source":{"typeClassName":"I","inputSpecs":{"in":{}},"timeoutMs":"5","cleanupSubscription":true,` +
		`"negativeAckRedeliveryDelayMs":"5"},"sink":{"typeClassName":"O","forwardSourceMessageProperty":true},` +
		`"resources":{"cpu":1,"ram":"1073741824","disk":"10737418240"},"componentType":"FUNCTION"}`
	if got := jsonText(detailsOf(config, &Code{ClassName: "F", inputType: "I", outputType: "O"})); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
