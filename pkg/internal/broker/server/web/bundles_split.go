package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// The ways to split a bundle.
const (
	byRange      = "range_equally_divide"
	byTopicCount = "topic_count_equally_divide"
	byPositions  = "specified_positions_divide"
	byTraffic    = "flow_or_qps_equally_divide"
)

// load is a topic's place in its namespace's range, and its traffic a second.
type load struct {
	name            string
	hash            uint32
	messages, bytes float64
}

func (s *Server) splitBundle(r *request, ns names.Namespace) (any, error) {
	var positions []int64
	if _, err := r.decodeOptional(&positions); err != nil {
		return nil, err
	}
	algorithms := []string{byRange, byTopicCount, byPositions, byTraffic}
	algorithm := cmp.Or(strings.TrimSpace(r.query("splitAlgorithmName")), s.Engine.Settings().SplitAlgorithm)
	switch {
	case !slices.Contains(algorithms, algorithm):
		return nil, api.Invalid("Unsupported namespace bundle split algorithm, supported algorithms are %s",
			api.JavaList(algorithms))
	case algorithm == byPositions && len(positions) == 0:
		return nil, api.Invalid("With specified_positions_divide split algorithm, splitBoundaries must not be empty")
	}
	loads, err := s.loads(ns)
	if err != nil {
		return nil, err
	}
	var bundle api.Range
	var isFound bool
	err = s.Engine.Catalog.Policies.ChangeNamespace(ns, func(l policy.Layers) (_ policy.Set, err error) {
		isFound = true
		bundles := policy.Bundles.Effective(l)
		bundle, err = pickBundle(bundles, ns, r.param("bundle"), loads)
		if err != nil {
			return nil, err
		}
		cut := bundles.Cut(cutsOf(bundle, algorithm, loadsIn(bundle, loads), positions))
		if cut.NumBundles == bundles.NumBundles {
			r.warn("the bundle is not split: " + algorithm + " finds no place to cut it")
		}
		return policy.Bundles.Put(l.Namespace, cut), nil
	})
	if !isFound {
		err = notFoundAs(err, namespaceNotFound)
	}
	if err != nil || !r.flag("unload") {
		return nil, err
	}
	return nil, s.Engine.UnloadSelection(engine.Selection{Namespace: ns, Range: bundle})
}

// loads is in the order of the hashes.
func (s *Server) loads(ns names.Namespace) (loads []load, err error) {
	err = s.Engine.Survey(engine.Selection{Namespace: ns, Range: api.WholeRange()}, func(t engine.Sample) {
		name := t.Name.String()
		loads = append(
			loads,
			load{
				name,
				api.TopicHash(name),
				float64(t.MsgRateIn + t.MsgRateOut),
				float64(t.MsgThroughputIn + t.MsgThroughputOut),
			},
		)
	})
	slices.SortFunc(loads, func(a, b load) int { return cmp.Compare(a.hash, b.hash) })
	return loads, err
}

func loadsIn(bundle api.Range, loads []load) []load {
	return slices.DeleteFunc(slices.Clone(loads), func(l load) bool { return !bundle.Has(l.name) })
}

// pickBundle takes a range, LARGEST for the bundle with the most topics, or HOT for that with the most traffic.
func pickBundle(bundles api.Bundles, ns names.Namespace, wanted string, loads []load) (api.Range, error) {
	if wanted != "LARGEST" && wanted != "HOT" {
		return bundles.Find(ns.String(), wanted)
	}
	weights := map[string]float64{}
	best := ""
	for _, l := range loads {
		bundle := bundles.Of(l.name)
		weights[bundle]++
		if wanted == "HOT" {
			weights[bundle] += l.bytes // So the count decides among idle bundles.
		}
		if weights[bundle] > weights[best] {
			best = bundle
		}
	}
	if best == "" {
		return api.Range{}, api.NotFound("Bundle range %s not found", wanted)
	}
	return bundles.Find(ns.String(), best)
}

func cutsOf(bundle api.Range, algorithm string, loads []load, positions []int64) (cuts []uint32) {
	between := func(low, high uint32) uint32 { return low + (high-low)/2 }
	switch middle := len(loads) / 2; {
	case algorithm == byRange:
		cuts = append(cuts, between(bundle.Low, bundle.High))
	case algorithm == byTopicCount && middle > 0:
		cuts = append(cuts, between(loads[middle-1].hash, loads[middle].hash))
	case algorithm == byPositions:
		for _, position := range positions {
			if int64(bundle.Low) < position && position < int64(bundle.High) {
				cuts = append(cuts, uint32(position))
			}
		}
	case algorithm == byTraffic:
		// These are the loads at which Pulsar's defaults call a bundle full.
		const mostMessages, mostBytes = 30_000, 100 << 20
		var messages, bytes float64
		for i, l := range loads {
			messages = messages + l.messages
			bytes = bytes + l.bytes
			if i > 0 && (messages > mostMessages || bytes > mostBytes) {
				cuts = append(cuts, between(loads[i-1].hash, l.hash))
				messages = l.messages
				bytes = l.bytes
			}
		}
	}
	return cuts
}
