package engine

// Loaded counts the topics that are in memory.
func (e *Engine) Loaded() int { return len(e.topics.all()) }
