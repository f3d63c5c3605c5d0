package web

import (
	"cmp"
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/publish"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

// mountPublish has no routes in the first version of the API, as Pulsar has none.
func (s *Server) mountPublish() {
	poster := &publish.Poster{Engine: s.Engine}
	post := func(r *request, topic names.Topic) (any, error) { return s.post(r, poster, topic) }
	for _, domain := range names.Domains() {
		path := "/topics/" + string(domain) + "/{tenant}/{namespace}/{topic}"
		s.mount("POST", auth.Publish, withTopic(domain, post), path, path+"/partitions/{partition}")
	}
}

func (s *Server) post(r *request, poster *publish.Poster, topic names.Topic) (_ any, err error) {
	partition := int64(-1)
	if r.params["partition"] != "" {
		partition, err = r.intParam("partition")
		if err != nil || partition < 0 || partition != int64(int32(partition)) {
			return nil, api.NotFound("Not Found: %q is not the number of a partition", r.param("partition"))
		}
		if topic != topic.Base() {
			return nil, api.Refuse(http.StatusBadRequest, "Topic name can't contain '-partition-' suffix.")
		}
	}
	text, err := r.body()
	if text == nil {
		return nil, cmp.Or(err, errNoBody())
	}
	body, err := publish.ParsePost(text)
	if err != nil {
		return nil, err
	}
	permit := func(topic names.Topic) error { return s.Guard.Check(r.client, auth.Publish, auth.OnTopic(topic, "")) }
	spec := publish.Spec{Topic: topic, Role: r.client.Role, Client: restClient(r.RemoteAddr), Permit: permit}
	return poster.Post(r.Context(), spec, int(partition), body)
}

// restClient is a request as an topic.Client.
type restClient string

func (c restClient) Address() string { return string(c) }

func (restClient) Version() string { return "REST" }

func (restClient) Probe() bool { return true }
