package records

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

// The functions worker's tables. Their keys start with tenant/namespace/name, and a Separator comes
// before each further part.
const (
	Functions = storage.Table[Function]("functions") // alone
	// and then the code's id and the piece's number
	FunctionCodePieces = storage.Table[[]byte]("function-code")
	FunctionState      = storage.Table[*function.Value]("function-state") // and then the function's own key
)

// Function is a function that has been deployed.
type Function struct {
	// Config is complete, and has the name of the code's file.
	Config function.Config `json:"config"`
	Code   FunctionCode    `json:"code"`
	// ID lasts, and Version changes with each update.
	ID      string        `json:"id"`
	Version string        `json:"version"`
	Owner   FunctionOwner `json:"owner"`
	// Stopped lists the instances that are not to run.
	Stopped []int `json:"stopped,omitempty"`
}

// FunctionCode finds and checks the pieces of a file.
type FunctionCode struct {
	ID     string `json:"id"`
	Pieces int    `json:"pieces"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// FunctionOwner is who last created or updated a function. Its instances have a part of that client's rights.
type FunctionOwner struct {
	Role    string `json:"role,omitzero"`
	IsGuest bool   `json:"guest,omitzero"`
}
