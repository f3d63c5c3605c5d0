package settings

import (
	_ "embed" // for pulsarKeys
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// pulsarKeys has a line for each setting of Apache Pulsar 4.0's broker and of its bookies.
//
//go:embed pulsar_keys.txt
var pulsarKeys string

// WarnIfUnknown adds a warning if neither this broker nor Apache Pulsar has a setting of the name.
func (n *Notes) WarnIfUnknown(key string) {
	if !slices.Contains(n.Ignored, key) {
		return
	}
	known := strings.Fields(pulsarKeys)
	if slices.Contains(known, key) {
		return
	}
	known = slices.AppendSeq(known, maps.Keys(Default().Values()))
	slices.Sort(known)
	nearest := ""
	least := math.MaxInt
	for _, other := range known {
		if distance := names.Distance(strings.ToLower(key), strings.ToLower(other)); distance < least {
			nearest = other
			least = distance
		}
	}
	n.Ignored = slices.DeleteFunc(n.Ignored, func(other string) bool { return other == key })
	n.Warnings = append(n.Warnings, fmt.Sprintf("%q is no setting, and has no effect; the nearest is %s", key, nearest))
}
