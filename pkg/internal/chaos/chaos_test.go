package chaos_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos"
)

func TestMain(m *testing.M) {
	if !chaos.IsChild(os.Args[1:]) {
		os.Exit(m.Run())
	}
	if err := chaos.RunChild(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func TestBrokersKeepTheirPromisesThroughEveryDisturbance(t *testing.T) {
	dir, err := os.MkdirTemp("", "pulsarkit-chaos-") //nolint:usetesting // A failure keeps it.
	if err != nil {
		t.Fatal(err)
	}
	err = chaos.Run(t.Context(), chaos.Config{
		Seed:    1,
		Length:  4 * time.Second,
		Dir:     dir,
		OnRound: func(summary chaos.Summary) { t.Log(summary) },
	})
	if err != nil {
		t.Fatalf("%v\nThe logs and the history are in %s", err, dir)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
}
