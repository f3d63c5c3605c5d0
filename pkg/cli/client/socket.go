package client

import (
	"fmt"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// lack is something that the WebSocket API does not have, and the flags that need it.
type lack struct {
	what  string
	flags []cmdline.Flag
}

func needing(what string, flags ...cmdline.Flag) lack { return lack{what, flags} }

// checkSockets lets the command use a ws:// URL, unless a flag needs what that lacks. It comes before anything is
// connected to.
func (s *session) checkSockets(lacks ...lack) error {
	if !s.broker.messaging.IsSocket() {
		return nil
	}
	const refusal = "%s does not work with a ws:// URL: the WebSocket API %s. Give the broker's pulsar:// address"
	if s.isStable {
		return fmt.Errorf(refusal, "--stable", "picks partitions and orders their messages by itself")
	}
	for _, l := range append(lacks, needing("makes no lookups", s.flags.listener)) {
		for _, flag := range l.flags {
			if flag.Describe().Given {
				return fmt.Errorf(refusal, flag.Describe().Name(), l.what)
			}
		}
	}
	s.broker.mayUseSockets = true
	return nil
}

func (p *producing) socketLacks() []lack {
	schemas := []cmdline.Flag{p.schema.key, p.schema.layout, p.schema.keyText, p.schema.keyFile}
	if p.schema.value.Value != "bytes" {
		schemas = append(schemas, p.schema.value)
	}
	return []lack{
		needing("carries no schemas", schemas...),
		needing("sends no chunks", p.chunking),
		needing("carries no ordering key", p.orderingKey),
		needing("does not encrypt", p.keyName, p.publicKey),
	}
}

// socketKey is the key that Pulsar's tool gives a message on a WebSocket, unless the user has chosen how messages are
// routed.
func (p *producing) socketKey(number int64) []byte {
	if p.key.Given || p.routing.Given {
		return p.template.Key
	}
	each := int64(len(p.values))
	return strconv.AppendInt(nil, number/each*10+number%each, 10)
}

func (r *receiving) socketLacks(own ...lack) []lack {
	if r.schemaType.Value != "bytes" {
		own = append(own, needing("carries no schemas", r.schemaType))
	}
	return append(own,
		needing("does not say where a topic ends", r.toEnd),
		needing("carries little metadata, all of which is printed anyway", r.showMetadata),
		needing("does not decrypt", r.privateKey),
		needing("joins chunks by itself", r.maxChunked, r.ackOldestChunks))
}

func (r *reading) socketLacks() []lack {
	scope := r.scope
	lacks := []lack{
		needing("cannot search a topic", scope.last, scope.since, scope.until, scope.subscription),
		needing("has no compacted view", scope.compacted),
	}
	if scope.start.Value == "latest" {
		lacks = append(lacks, needing("cannot start at the last message", scope.isInclusive))
	}
	return r.receiving.socketLacks(lacks...)
}
