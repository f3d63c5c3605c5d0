package storage

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// Finding is one piece of damage.
type Finding struct {
	// Subject is a stream's owner, or a file.
	Subject string
	Text    string
	// IsLoss is false if a repair brings everything back.
	IsLoss bool
}

func (f Finding) String() string { return names.Printable(f.Subject) + ": " + f.Text }

// Findings are in the order in which they were noted.
type Findings []Finding

// NoteMendable adds damage from which a repair brings everything back.
func (all *Findings) NoteMendable(subject, format string, args ...any) {
	*all = append(*all, Finding{Subject: subject, Text: fmt.Sprintf(format, args...)})
}

// NoteLoss adds damage that costs data.
func (all *Findings) NoteLoss(subject, format string, args ...any) {
	*all = append(*all, Finding{Subject: subject, Text: fmt.Sprintf(format, args...), IsLoss: true})
}

// Report is what a survey of a directory has found.
type Report struct {
	Findings
	// Entries counts those that are whole.
	Entries int64
	// KeptIn is where a repair has put the damaged bytes.
	KeptIn string
}

// Claim is what the caller's records say of a stream: whose it is, and that it has the entries before End.
type Claim struct {
	Owner string
	End   Seq
}

// Remains is what is left of the metadata and the streams.
type Remains struct {
	// Mended has the records that had a flipped bit, and Lost those that could not be read, which are gone.
	Mended, Lost []Key
	// IsPartial says that other records may be gone too.
	IsPartial bool
	// Owners has every stream. The owner is "" if it is not known; then Samples has one of its entries.
	Owners  map[StreamID]string
	Samples map[StreamID][]byte
}

// Steward is the caller's part in a survey: only it knows what its records and entries mean.
type Steward interface {
	// Claims reads the records that are left.
	Claims(*Tx) (map[StreamID]Claim, error)
	// Restore makes them agree with each other and with the streams, and says what that has cost.
	// It may change a stream's owner in the remains, or drop the stream by deleting it there.
	Restore(*Tx, Remains) ([]Finding, error)
	// StandIn returns what takes the place of a lost entry. It is given the entry before it, or nil.
	StandIn(owner string, before []byte, millis int64) ([]byte, error)
}

// Progress is told how many bytes of how many are done.
type Progress func(done, total int64)
