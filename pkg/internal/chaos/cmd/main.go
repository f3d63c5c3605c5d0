// Command cmd is the long form of the chaos test, which docs/chaos.md describes. bench/chaos/run builds and starts it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos"
)

func main() {
	var err error
	if chaos.IsChild(os.Args[1:]) {
		err = chaos.RunChild(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	} else {
		err = runSeeds()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSeeds() error {
	var config chaos.Config
	first := flag.Uint64("seed", 1, "the first seed")
	seeds := flag.Uint64("seeds", 1, "how many seeds to run, one after another")
	flag.DurationVar(&config.Length, "length", 0, "how long to disturb for each seed; 0 is each disturbance once")
	flag.Func("java-load", "the `program` that runs the load in Java", func(path string) error {
		java := chaos.Load{Name: "java", Command: []string{path}, Transactions: true, Chunks: true}
		config.Loads = append(config.Loads, java)
		return nil
	})
	flag.Func("python-load", "the `program` that runs the load in Python", func(path string) error {
		config.Loads = append(config.Loads, chaos.Load{Name: "python", Command: []string{path}})
		return nil
	})
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var failed []uint64
	for seed := *first; seed < *first+*seeds; seed++ {
		config.Seed = seed
		if err := runSeed(ctx, config); err != nil {
			fmt.Println("FAIL", err)
			failed = append(failed, seed)
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d seeds failed: %v", len(failed), *seeds, failed)
	}
	fmt.Printf("%d of %d seeds passed\n", *seeds, *seeds)
	return nil
}

// runSeed keeps the directory of a run that fails.
func runSeed(ctx context.Context, config chaos.Config) error {
	dir, err := os.MkdirTemp("", fmt.Sprintf("pulsarkit-chaos-%d-", config.Seed))
	if err != nil {
		return err
	}
	began := time.Now()
	config.Dir = dir
	config.OnRound = func(summary chaos.Summary) {
		fmt.Printf("seed %d at %.1f s: %s\n", config.Seed, time.Since(began).Seconds(), summary)
	}
	if err := chaos.Run(ctx, config); err != nil {
		return fmt.Errorf("%w\nThe logs and the history are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}
