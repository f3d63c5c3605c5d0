package engine

// WhileLocked stands for an admin operation that takes long.
func (e *Engine) WhileLocked(work func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return work()
}
