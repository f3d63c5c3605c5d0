package engine

// Client is the connection behind a producer or a consumer.
type Client interface {
	Address() string
	Version() string
	// Probe asks whether the client is still there. If not, it closes what the client had open before it returns.
	Probe() (alive bool)
}

// Displacing tries once more if the attempt was refused for a client that turns out to be gone.
func Displacing[T any](attempt func() (T, error)) (T, error) {
	result, err := attempt()
	if err == nil {
		return result, nil
	}
	for _, holder := range AsRefusal(err).Holders {
		if !holder.Probe() {
			return attempt()
		}
	}
	return result, err
}
