package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/delay"
)

const (
	sendInterval = 10 * time.Millisecond
	chunkSize    = 512
	// A burst is more than the 4 MiB that Linux lets a socket buffer, so some of it waits in the client's queue.
	burstMessages = 96
	burstPadding  = 64 << 10
)

// producer is one worker. Only its goroutine sends, and the library's goroutines report the answers.
type producer struct {
	*load
	spec     Producer
	client   pulsar.Client
	producer pulsar.Producer
	random   *rand.Rand
	sent     int
	// mayBeOpen has its transactions that the broker has not yet said to have ended.
	mayBeOpen []pulsar.TxnID
	// unanswered counts sends, and failures those that have ended in an error.
	unanswered sync.WaitGroup
	failures   atomic.Int64
}

func (l *load) produce(ctx context.Context, spec Producer, index int) {
	p := &producer{load: l, spec: spec, random: l.newRandom(spec.Name)}
	var err error
	p.client, err = l.client(ctx, clientKey{url: spec.URL, number: index % 2, transactions: spec.Transactional})
	if err != nil {
		return
	}
	p.producer, err = retry(ctx, l, spec.Name, p.open)
	if err != nil {
		return
	}
	for delay.For(ctx, sendInterval) == nil {
		switch {
		case l.isFinishing():
			if p.publishLast(ctx) {
				l.record(history.Event{Kind: history.Finish, Producer: spec.Name})
				return
			}
		case spec.Transactional:
			p.stepInTransaction(ctx)
		default:
			p.burstIfAsked(ctx)
			p.sendSome(ctx, nil)
		}
	}
}

func (p *producer) open() (pulsar.Producer, error) {
	return p.client.CreateProducer(pulsar.ProducerOptions{
		Topic:                           p.spec.Topic,
		Name:                            p.spec.Name,
		SendTimeout:                     -1, // A send is repeated until it is answered.
		MaxPendingMessages:              200,
		DisableBatching:                 p.spec.Mode != Batched,
		BatchingMaxPublishDelay:         sendInterval / 2,
		EnableChunking:                  p.spec.Mode == Chunked,
		ChunkMaxMessageSize:             chunkSize,
		PartitionsAutoDiscoveryInterval: 200 * time.Millisecond,
		BackOffPolicyFunc:               newSteadyBackoff,
	})
}

func (p *producer) burstIfAsked(ctx context.Context) {
	if p.spec.Mode != Bulk || !p.burstAsked.Swap(false) {
		return
	}
	for range burstMessages {
		p.send(ctx, burstPadding, nil)
	}
}

// publishLast reports whether all sends are answered, and the last ones published.
func (p *producer) publishLast(ctx context.Context) bool {
	if !p.spec.Transactional {
		return p.sendAndWait(ctx, nil)
	}
	err := p.transact(ctx, lastTxnTimeout, p.recordedCommit)
	if err != nil {
		p.remark(p.spec.Name, err)
	}
	return err == nil
}

// sendAndWait reports whether every send that was answered meanwhile was confirmed.
func (p *producer) sendAndWait(ctx context.Context, txn pulsar.Transaction) bool {
	before := p.failures.Load()
	p.sendSome(ctx, txn)
	p.unanswered.Wait()
	return p.failures.Load() == before
}

func (p *producer) sendSome(ctx context.Context, txn pulsar.Transaction) {
	count := 1
	if p.spec.Mode == Batched || txn != nil {
		count += p.random.IntN(4)
	}
	padding := p.random.IntN(100)
	if p.spec.Mode == Chunked {
		padding = p.random.IntN(4 * chunkSize)
	}
	for range count {
		p.send(ctx, padding, txn)
	}
}

func (p *producer) send(ctx context.Context, padding int, txn pulsar.Transaction) {
	p.sent++
	number := p.sent
	message := &pulsar.ProducerMessage{
		Payload:     newPayload(p.spec.Name, number, padding, p.random),
		Transaction: txn,
	}
	if p.spec.Keys > 0 {
		message.Key = fmt.Sprintf("%s-%d", p.spec.Name, number%p.spec.Keys)
	}
	p.record(history.Event{
		Kind:     history.Send,
		Producer: p.spec.Name,
		Number:   number,
		Key:      message.Key,
		Sum:      checksum(message.Payload),
		Txn:      txnName(txn),
	})
	p.unanswered.Add(1)
	p.producer.SendAsync(ctx, message, func(id pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
		defer p.unanswered.Done()
		answer := history.Event{Kind: history.Confirm, Producer: p.spec.Name, Number: number}
		if err == nil {
			answer.ID = historyID(id)
		} else {
			p.failures.Add(1)
			answer.Kind = history.Fail
			answer.Note = err.Error()
		}
		p.record(answer)
	})
}
