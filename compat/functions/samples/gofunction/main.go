// Command gofunction stands in for a function built with pulsar-function-go. It is started and asked as one is,
// by -instance-conf and the InstanceControl gRPC service, but reads no topic: it writes its arguments to the file
// that its user config names, and reports fixed counts.
package main

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
)

// replies holds protobuf messages in which every field is a varint: a field number, then its value.
var replies = map[string][]uint64{
	"/proto.InstanceControl/HealthCheck":       {1, 1},
	"/proto.InstanceControl/GetFunctionStatus": {1, 1, 17, 7, 5, 6, 6, 1},
	"/proto.InstanceControl/GetMetrics":        {2, 7, 4, 6, 6, 1},
}

func main() {
	text := flag.String("instance-conf", "", "the instance's settings, as JSON")
	flag.Parse()
	var conf struct {
		Port       int
		UserConfig string
	}
	var user struct{ Report string }
	must(json.Unmarshal([]byte(*text), &conf))
	must(json.Unmarshal([]byte(conf.UserConfig), &user))
	must(os.WriteFile(user.Report, []byte(*text), 0o600))

	server := http.Server{Addr: fmt.Sprintf("127.0.0.1:%d", conf.Port), Handler: http.HandlerFunc(answer)}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetUnencryptedHTTP2(true)
	must(server.ListenAndServe())
}

func answer(w http.ResponseWriter, r *http.Request) {
	var message []byte
	for fields := replies[r.URL.Path]; len(fields) > 0; fields = fields[2:] {
		message = binary.AppendUvarint(binary.AppendUvarint(message, fields[0]<<3), fields[1])
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, err := w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...))
	must(err)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
