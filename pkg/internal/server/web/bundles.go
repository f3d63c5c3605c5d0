package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/policy"
)

const namespaceNotFound = "Namespace not found"

func (s *Server) mountBundles() {
	s.onNamespacePolicy("GET /bundles", auth.GetBundle, reading(func(_ *request, _ policy.Set, l policy.Layers) any { return policy.Bundles.Effective(l) }))
	s.onSelection("GET /{bundle}/topicHashPositions", auth.Policy("PERSISTENCE"), "", s.hashPositions)
	s.onNamespace("PUT /{bundle}/split", auth.SuperUser, s.splitBundle)
	clearBacklog := func(r *request, topics engine.Selection) (any, error) {
		return nil, s.Engine.ClearBacklogs(topics, r.param("subscription"))
	}
	for _, within := range []string{"", "/{bundle}"} {
		s.onSelection("PUT "+within+"/unload", auth.SuperUser, namespaceNotFound, s.unloadSelection)
		s.onSelection("POST "+within+"/clearBacklog", auth.ClearBacklog, "", clearBacklog)
		s.onSelection("POST "+within+"/clearBacklog/{subscription}", auth.ClearBacklog, "", clearBacklog)
		s.onSelection("POST "+within+"/unsubscribe/{subscription}", auth.UnsubscribeAll, "", func(r *request, topics engine.Selection) (any, error) {
			return nil, s.Engine.UnsubscribeSelection(topics, r.param("subscription"))
		})
	}
}

// onSelection mounts a route about a namespace's topics: those of its {bundle}, or else all.
func (s *Server) onSelection(route string, rule auth.Rule, missing string, handle func(*request, engine.Selection) (any, error)) {
	s.onNamespace(route, rule, func(r *request, ns names.Namespace) (any, error) {
		l, err := s.Engine.NamespacePolicies(ns)
		selection := engine.Selection{Namespace: ns, Range: api.WholeRange()}
		if err == nil && r.param("bundle") != "" {
			selection.Range, err = policy.Bundles.Effective(l).Find(ns.String(), r.param("bundle"))
		}
		if err != nil {
			return nil, notFoundAs(err, missing)
		}
		return handle(r, selection)
	})
}

// bundleFinder reads each namespace's bundles once. It finds none for a namespace that has just been deleted.
func (s *Server) bundleFinder() func(names.Topic) (string, bool) {
	known := map[names.Namespace]api.Bundles{}
	return func(topic names.Topic) (string, bool) {
		if _, ok := known[topic.Namespace]; !ok {
			l, err := s.Engine.NamespacePolicies(topic.Namespace)
			if err != nil {
				return "", false
			}
			known[topic.Namespace] = policy.Bundles.Effective(l)
		}
		return known[topic.Namespace].Of(topic.String()), true
	}
}

func (s *Server) unloadSelection(r *request, topics engine.Selection) (any, error) {
	to := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(r.query("destinationBroker")), "http://"), "https://")
	if to != "" && to != s.BrokerID {
		return nil, api.Conflict("Not allowed unload namespace bundle to inactive destination broker")
	}
	return nil, s.Engine.UnloadSelection(topics)
}

func (s *Server) hashPositions(r *request, selection engine.Selection) (any, error) {
	var wanted []names.Topic
	for _, name := range r.URL.Query()["topics"] {
		// Java's client encodes the name before its library encodes the query.
		if decoded, err := url.QueryUnescape(name); err == nil && !strings.Contains(name, "/") {
			name = decoded
		}
		topic, err := names.ParseTopic(name)
		if err != nil {
			return nil, invalidTopicName(err)
		}
		wanted = append(wanted, topic)
	}
	topics, err := s.Engine.Select(selection)
	positions := map[string]uint32{}
	for _, topic := range topics {
		if len(wanted) == 0 || slices.Contains(wanted, topic) || slices.Contains(wanted, topic.Base()) {
			positions[topic.String()] = api.TopicHash(topic.String())
		}
	}
	return struct {
		Namespace string            `json:"namespace"`
		Bundle    string            `json:"bundle"`
		Positions map[string]uint32 `json:"topicHashPositions"`
	}{selection.Namespace.String(), selection.Range.String(), positions}, err
}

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
		return nil, api.Invalid("Unsupported namespace bundle split algorithm, supported algorithms are %s", api.JavaList(algorithms))
	case algorithm == byPositions && len(positions) == 0:
		return nil, api.Invalid("With specified_positions_divide split algorithm, splitBoundaries must not be empty")
	}
	loads, err := s.loads(ns)
	if err != nil {
		return nil, err
	}
	var bundle api.Range
	var isFound bool
	err = s.Engine.ChangeNamespacePolicies(ns, func(l policy.Layers) (_ policy.Set, err error) {
		isFound = true
		bundles := policy.Bundles.Effective(l)
		if bundle, err = pickBundle(bundles, ns, r.param("bundle"), loads); err != nil {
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
	samples, err := s.Engine.Survey(engine.Selection{Namespace: ns, Range: api.WholeRange()})
	for _, t := range samples {
		name := t.Name.String()
		loads = append(loads, load{name, api.TopicHash(name), float64(t.MsgRateIn + t.MsgRateOut), float64(t.MsgThroughputIn + t.MsgThroughputOut)})
	}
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
	weights, best := map[string]float64{}, ""
	for _, l := range loads {
		bundle := bundles.Of(l.name)
		if weights[bundle]++; wanted == "HOT" {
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
			if messages, bytes = messages+l.messages, bytes+l.bytes; i > 0 && (messages > mostMessages || bytes > mostBytes) {
				cuts, messages, bytes = append(cuts, between(loads[i-1].hash, l.hash)), l.messages, l.bytes
			}
		}
	}
	return cuts
}
