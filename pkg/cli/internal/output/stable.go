package output

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// What --stable prints in place of a time, an address and a generated name. A number becomes 0.
const (
	stableTime    = "1970-01-01T00:00:00Z"
	StableAddress = "127.0.0.1:0"
	StableName    = "generated"
)

// StableAddresses replaces each host:port in a text.
func StableAddresses(text string) string {
	return regexp.MustCompile(`(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d+\b`).ReplaceAllString(text, StableAddress)
}

// StableAddress is StableAddresses for a string value.
func (v Value) StableAddress() Value {
	if v.Kind == String {
		v.Text = StableAddresses(v.Text)
	}
	return v
}

// StableWriter is for stderr. It takes whole lines: errors, and the log of an in-process broker.
type StableWriter struct{ Out io.Writer }

func (w StableWriter) Write(lines []byte) (int, error) {
	text := string(lines)
	for pattern, fixed := range map[string]string{
		`(?m)^time=\S+`:                          "time=" + stableTime,
		`(localhost|127\.0\.0\.1|\[::1\]):\d+\b`: StableAddress,
		`\bprocess \d+\b`:                        "process 0",
	} {
		text = regexp.MustCompile(pattern).ReplaceAllString(text, fixed)
	}
	_, err := io.WriteString(w.Out, text)
	return len(lines), err
}

// These match the names that clients make up for a consumer, and for the subscription of a reader.
const (
	generatedConsumer = `^[0-9a-f]{10}$`
	generatedReader   = `^(.+-)?(reader|multiTopicsReader)-([a-z]{5}|[0-9a-f]{10})$`
)

// StableClientName replaces the name of a consumer or of a reader's subscription, if a client has made it up.
func StableClientName(name string) string {
	return regexp.MustCompile(generatedConsumer+"|"+generatedReader).ReplaceAllLiteralString(name, StableName)
}

// Stable returns statistics without what differs from run to run. It goes by the fields' names, so that it also covers
// those of another release. isCluster tells a generated producer's name, which starts with its cluster's,
// from a user's.
func (v Value) Stable(isCluster func(string) bool) Value {
	return stabilizer{
		isCluster: isCluster,
		producer:  regexp.MustCompile(`^(.+)-\d+-\d+$`),
		consumer:  regexp.MustCompile(generatedConsumer),
		reader:    regexp.MustCompile(generatedReader),
		// Sizes count each entry's metadata, with its generated producer name.
		// What has been sent out depends on how far a consumer has read ahead.
		number: regexp.MustCompile(
			`(?i)rate|throughput|time|latency|size|bytes|memory|usage|ageSeconds|lastUpdate|lastInvocation|^port$|Port$|` +
				`msgOutCount|permits|unacked|avgMessages|msgInReplay|^pending|^waitingCursors|throttled|^drainingHashes|^cursorLedger|SinceFirstNotAcked`,
		),
		flag: regexp.MustCompile(`^(waitingReadOp|subscriptionHavePending.*|active)$`),
		time: regexp.MustCompile(`(Timestamp|Time|Since|Date)$`),
		address: regexp.MustCompile(
			`(?i)(address|boundConnection|url|urlTls|urlSsl|broker|brokerId|brokerName|bookieId|servers|uri)$`,
		),
	}.value(v)
}

type stabilizer struct {
	isCluster                   func(string) bool
	producer, consumer, reader  *regexp.Regexp
	number, flag, time, address *regexp.Regexp
}

func (s stabilizer) value(v Value) Value {
	switch {
	case v.Kind == Literal:
		v.Text = s.literal(v)
	case v.Kind == String:
		return s.text(v)
	case v.Key == "properties" || v.Key == "metadata" || v.Key == "subscriptionProperties": // These are the user's.
	case v.Kind == Object && (v.Key == "subscriptions" || v.Key == "cursors" || v.Key == "partitions"):
		return s.byName(v)
	case v.Key == "keyHashRangeArrays" || v.Key == "keyHashRanges" || v.Key == "drainingHashes": // They follow from consumers' names.
		v.Items = nil
	case v.Key == "publishers" || v.Key == "consumers":
		v = v.Each(s.value)
		slices.SortStableFunc(v.Items, func(a, b Value) int { return cmp.Compare(a.Compact(), b.Compact()) })
	default:
		return v.Each(s.value)
	}
	return v
}

func (s stabilizer) literal(v Value) string {
	switch isBoolean := v.Text == "true" || v.Text == "false"; {
	case isBoolean && s.flag.MatchString(v.Key):
		return "false"
	case isBoolean || strings.HasPrefix(v.Key, "backlogQuotaLimit") || v.Key != "producerId" && !s.number.MatchString(v.Key):
		return v.Text
	case strings.ContainsAny(v.Text, ".E"):
		return "0.0"
	}
	return "0"
}

func (s stabilizer) text(v Value) Value {
	switch {
	case v.Key == "oldestBacklogMessageSubscriptionName": // It is there only once a periodic check has run.
		return Value{Key: v.Key}
	case v.Key == "producerName":
		if parts := s.producer.FindStringSubmatch(v.Text); parts != nil && s.isCluster(parts[1]) {
			v.Text = StableName
		}
	case v.Key == "consumerName" || v.Key == "activeConsumerName":
		// The five letters that Go's and Java's clients make up could be anybody's choice, so they stay.
		if s.consumer.MatchString(v.Text) {
			v.Text = StableName
		}
	case v.Key == "readPosition":
		v.Text = "0:0"
	case s.time.MatchString(v.Key):
		v.Text = stableTime
	case s.address.MatchString(v.Key):
		return v.StableAddress()
	}
	return v
}

// byName is for a map whose keys are names.
// Readers' subscriptions, whose names are generated, are numbered after the rest.
func (s stabilizer) byName(v Value) Value {
	var named, generated []Value
	for _, member := range v.Sorted().Items {
		name := member.Key
		member.Key = ""
		member = s.value(member)
		if s.reader.MatchString(name) && member.Field("isDurable").Text != "true" {
			generated = append(generated, member)
		} else {
			member.Key = name
			named = append(named, member)
		}
	}
	slices.SortStableFunc(generated, func(a, b Value) int { return cmp.Compare(a.Compact(), b.Compact()) })
	for i := range generated {
		generated[i].Key = StableName
		if i > 0 {
			generated[i].Key = fmt.Sprintf("%s-%d", StableName, i+1)
		}
	}
	v.Items = append(named, generated...)
	return v
}
