package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
)

// Parallelism is how many requests Each has on their way.
const Parallelism = 8

// Get decodes the answer to a GET. An empty answer is the zero value.
func Get[T any](ctx context.Context, c *Client, path string) (result T, err error) {
	response, err := c.Do(ctx, Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return result, err
	}
	return Decode[T](response)
}

// Decode reads an answer's JSON. An empty answer is the zero value.
func Decode[T any](response Response) (result T, err error) {
	if len(response.Body) == 0 {
		return result, nil
	}
	if err := json.Unmarshal(response.Body, &result); err != nil {
		return result, fmt.Errorf("the broker's answer is not what was asked for: %w", err)
	}
	return result, nil
}

// Each asks about several items at once, and returns the answers in their order, or the first error.
func Each[T, R any](ctx context.Context, items []T, ask func(context.Context, T) (R, error)) ([]R, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answers := make([]R, len(items))
	var workers sync.WaitGroup
	for first := range min(Parallelism, len(items)) {
		workers.Go(func() {
			for i := first; i < len(items) && ctx.Err() == nil; i += Parallelism {
				var err error
				answers[i], err = ask(ctx, items[i])
				if err != nil {
					cancel(err)
				}
			}
		})
	}
	workers.Wait()
	return answers, context.Cause(ctx)
}
