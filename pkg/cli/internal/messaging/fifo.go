package messaging

// fifo is a queue whose items lie side by side, and whose memory is used again.
type fifo[T any] struct {
	all  []T
	head int
}

func (q *fifo[T]) items() []T { return q.all[q.head:] }

func (q *fifo[T]) len() int { return len(q.all) - q.head }

func (q *fifo[T]) front() *T { return &q.all[q.head] }

func (q *fifo[T]) push(item T) { q.all = append(q.all, item) }

// drop moves what is left to the start once that is less than what is gone, so each item is moved once on average.
func (q *fifo[T]) drop(count int) {
	q.head += count
	if q.head < q.len() {
		return
	}
	left := copy(q.all, q.items())
	clear(q.all[left:])
	q.all = q.all[:left]
	q.head = 0
}
