package api

// ControlsPath starts the bundled broker's own routes for the test controls. The name of a control follows it.
const ControlsPath = "/pulsarkit/v1/test/"

// ResetResult is the answer to the control reset.
type ResetResult struct {
	// DroppedConnections counts the clients that were still connected, and so will come back to the clean broker.
	DroppedConnections int `json:"droppedConnections"`
}
