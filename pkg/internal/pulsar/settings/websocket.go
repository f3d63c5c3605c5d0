package settings

// WebSocket is the WebSocket API, which is served on the web service's ports.
type WebSocket struct {
	WebSockets           bool  `key:"webSocketServiceEnabled" default:"true"`
	WebSocketIdleMillis  int32 `key:"webSocketSessionIdleTimeoutMillis" default:"300000"`
	WebSocketPingSeconds int32 `key:"webSocketPingDurationSeconds" default:"-1"`
	WebSocketMaxText     int32 `key:"webSocketMaxTextFrameSize" default:"1048576" min:"1"`
}
