package output

import "fmt"

// OffloadThresholds prints a namespace's two thresholds. 2.9 has only the size, so it does not ask for the age.
func (p Printer) OffloadThresholds(bytes int64, fetchSeconds func() (int64, error)) error {
	if p.Compat == pulsar29 && p.Format == "" {
		return p.Line(fmt.Sprint(bytes))
	}
	seconds, err := fetchSeconds()
	if err != nil {
		return err
	}
	both := Value{
		Kind: Object,
	}.With("offloadThresholdInBytes", Number(bytes)).
		With("offloadThresholdInSeconds", Number(seconds))
	return p.LineFor(both, fmt.Sprintf("offloadThresholdInBytes: %d\noffloadThresholdInSeconds: %d", bytes, seconds))
}
