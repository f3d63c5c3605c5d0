package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
)

const messagesBehind = 10_000

// lagOfANamespace times `topics lag` on topics that are each 10,000 messages behind, in batches of 100.
func lagOfANamespace() scaleCase {
	return scaleCase{
		name:    "lag",
		size:    1000,
		columns: []column{{name: "topics lag, ms", most: 1000}, {name: "the same after a restart, ms", most: 1000}},
		measure: measureLag,
	}
}

func measureLag(s *session) ([]float64, error) {
	client, err := s.client()
	if err != nil {
		return nil, err
	}
	err = s.inParallel(func(i int) error {
		topic := fmt.Sprint("topic-", i)
		_, err := s.Call(http.MethodPut, "persistent/public/default/"+topic+"/subscription/s", "")
		return errors.Join(err, produceBatches(client, topic))
	})
	if err != nil {
		return nil, err
	}
	loaded, err := s.timeLag()
	if err != nil {
		return nil, err
	}
	if _, err := s.restart(); err != nil {
		return nil, err
	}
	unloaded, err := s.timeLag()
	return []float64{loaded, unloaded}, err
}

// produceBatches leaves it to the count of `topics lag` to show a send that has failed.
func produceBatches(client pulsar.Client, topic string) error {
	options := pulsar.ProducerOptions{Topic: topic, BatchingMaxMessages: 100, BatchingMaxPublishDelay: time.Hour}
	producer, err := client.CreateProducer(options)
	if err != nil {
		return err
	}
	defer producer.Close()
	for range messagesBehind {
		message := &pulsar.ProducerMessage{Payload: []byte("behind")}
		producer.SendAsync(context.Background(), message, func(pulsar.MessageID, *pulsar.ProducerMessage, error) {})
	}
	return producer.FlushWithCtx(context.Background())
}

func (s *session) timeLag() (millis float64, err error) {
	started := time.Now()
	printed, err := s.Admin("topics", "lag", "public/default", "--output", "json")
	millis = time.Since(started).Seconds() * 1000
	if err != nil {
		return 0, err
	}
	var rows []struct {
		Messages  int
		Estimated bool
	}
	if err := json.Unmarshal(printed, &rows); err != nil {
		return 0, err
	}
	for _, row := range rows {
		if row.Messages != messagesBehind || row.Estimated {
			return 0, fmt.Errorf("a row of topics lag is %+v", row)
		}
	}
	if len(rows) != s.size {
		return 0, fmt.Errorf("topics lag has %d rows", len(rows))
	}
	return millis, nil
}
