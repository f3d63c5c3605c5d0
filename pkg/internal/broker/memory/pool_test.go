package memory_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
)

func TestWaitersAreServedInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewPool(10)
		pool.Take(8, nil)
		served := make(chan int, 2)
		for _, bytes := range []int{25, 1} {
			go func() {
				pool.Take(bytes, nil)
				served <- bytes
			}()
			synctest.Wait()
		}
		if len(served) > 0 || pool.TryTake(1) {
			t.Fatal("a small request overtook one that waits")
		}
		pool.Release(8)
		synctest.Wait()
		if len(served) != 1 || <-served != 25 {
			t.Fatal("a request beyond the pool's size was not served alone")
		}
		pool.Release(25)
		if <-served != 1 || pool.Taken() != 1 {
			t.Errorf("%d bytes are taken", pool.Taken())
		}
	})
}

func TestAWaiterThatGivesUpLetsTheNextOneIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewPool(10)
		pool.Take(8, nil)
		cancel := make(chan struct{})
		go pool.Take(5, cancel)
		synctest.Wait()
		go pool.Take(2, nil)
		synctest.Wait()
		close(cancel)
		synctest.Wait()
		if pool.Taken() != 10 {
			t.Errorf("%d bytes are taken, want 10", pool.Taken())
		}
	})
}

func TestAStalledClientIsEvictedOnlyWhileOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := memory.NewPool(10)
		pool.Take(8, nil)
		var received atomic.Int64
		defer pool.WatchForStall(&received, func() { pool.Release(8) })()
		time.Sleep(time.Minute + time.Second)
		if pool.Taken() != 8 {
			t.Fatal("it was evicted though nobody waits")
		}
		go pool.Take(5, nil)
		for range 10 {
			received.Add(1 << 20)
			time.Sleep(time.Second)
		}
		if pool.Taken() != 8 {
			t.Fatal("it was evicted though it sends")
		}
		time.Sleep(5 * time.Second)
		synctest.Wait()
		if pool.Taken() != 5 {
			t.Errorf("%d bytes are taken, want the waiter's 5", pool.Taken())
		}
	})
}
