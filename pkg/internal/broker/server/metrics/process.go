package metrics

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// process is what Linux says of the broker's process.
type process struct {
	cpuSeconds, startSeconds    float64
	virtualBytes, residentBytes float64
	openFiles                   int
}

// The places of the fields in /proc/self/stat, counted from the one after the program's name.
const (
	userTicksField     = 11
	systemTicksField   = 12
	startTicksField    = 19
	virtualBytesField  = 20
	residentPagesField = 21
	ticksPerSecond     = 100
)

func readProcess() (process, error) {
	own, ownErr := os.ReadFile("/proc/self/stat")
	system, systemErr := os.ReadFile("/proc/stat")
	files, filesErr := os.ReadDir("/proc/self/fd")
	if err := errors.Join(ownErr, systemErr, filesErr); err != nil {
		return process{}, err
	}
	fields := strings.Fields(string(own[bytes.LastIndexByte(own, ')')+1:]))
	number := func(at int) float64 {
		value, _ := strconv.ParseFloat(fields[at], 64) // The kernel wrote it.
		return value
	}
	var bootSeconds float64
	_, boot, _ := strings.Cut(string(system), "btime ")
	_, err := fmt.Sscan(boot, &bootSeconds)
	return process{
		cpuSeconds:    (number(userTicksField) + number(systemTicksField)) / ticksPerSecond,
		startSeconds:  bootSeconds + number(startTicksField)/ticksPerSecond,
		virtualBytes:  number(virtualBytesField),
		residentBytes: number(residentPagesField) * float64(os.Getpagesize()),
		openFiles:     len(files),
	}, err
}
