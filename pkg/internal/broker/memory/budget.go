// Package memory bounds the bytes that a broker holds for its clients.
//
// The budget is divided into pools, so that clients which stall in one cannot stop the work of another.
// Each pool's lock is a leaf.
package memory

// Budget is all that a broker's clients can make it hold at once, beyond a few kilobytes for each connection.
type Budget struct {
	// Publishes and LargePublishes hold entries from when they are read until they are on disk.
	Publishes, LargePublishes *Pool
	// Reads holds entries from when they are read from the log until they are dispatched.
	Reads *Pool
	// Deliveries holds entries that wait to be written to a consumer's connection.
	Deliveries *Pool
	// Requests holds the bodies of HTTP requests.
	Requests *Pool
	// Sockets holds the messages of WebSocket producers until they are on disk.
	Sockets *Pool
}

const (
	// Small is the size up to which one frame or body at a time needs no room in a pool.
	Small = 16 << 10
	// Large is the size beyond which a publish draws on LargePublishes.
	Large = 256 << 10
)

// NewBudget returns a budget of 96 MiB.
func NewBudget() *Budget {
	return &Budget{
		Publishes:      NewPool(16 << 20),
		LargePublishes: NewPool(16 << 20),
		Reads:          NewPool(16 << 20),
		Deliveries:     NewPool(24 << 20),
		Requests:       NewPool(16 << 20),
		Sockets:        NewPool(8 << 20),
	}
}

// ForPublish returns the pool for an entry of the size.
func (b *Budget) ForPublish(size int) *Pool {
	if size > Large {
		return b.LargePublishes
	}
	return b.Publishes
}
