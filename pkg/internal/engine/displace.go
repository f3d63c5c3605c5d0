package engine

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
