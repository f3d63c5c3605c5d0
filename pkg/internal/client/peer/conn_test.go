package peer

import (
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func TestOnlySilenceEndsAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		frame, err := wire.AppendFrame(
			nil,
			&pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum(), Pong: new(pb.CommandPong)},
			nil,
		)
		if err != nil {
			t.Fatal(err)
		}
		const pause = silenceTimeout / 2
		go func() {
			for piece := range slices.Chunk(frame, 1) {
				time.Sleep(pause)
				_, _ = theirs.Write(piece) // If it fails, the read has ended too early.
			}
		}()
		started := time.Now()
		err = (&Conn{client: new(Client)}).read(&wire.AnswerReader{Source: impatientReader{ours}})
		if got, want := time.Since(started), time.Duration(len(frame))*pause+silenceTimeout; got != want ||
			!errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("it ended after %v with %v, want a timeout after %v", got, err, want)
		}
		_ = ours.Close()
	})
}
