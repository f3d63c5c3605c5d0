package apache

import (
	"os"
	"strconv"
	"testing"
)

func TestAThreadOfAnotherProcessIsNotTheService(t *testing.T) {
	s := Service{Name: "broker", class: os.Args[0]}
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil || len(threads) < 2 {
		t.Fatal(threads, err)
	}
	for _, thread := range threads {
		if id, _ := strconv.Atoi(thread.Name()); s.RunsAs(id) != (id == os.Getpid()) {
			t.Errorf("in the process %d, RunsAs(%d) is %v", os.Getpid(), id, s.RunsAs(id))
		}
	}
}
