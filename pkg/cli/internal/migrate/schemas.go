package migrate

import (
	"context"
	"encoding/binary"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// schemas has a topic's on both sides, which number them differently.
type schemas struct{ source, target schema.History }

func (s *side) schemas(ctx context.Context, topic names.Topic) (schema.History, error) {
	history, err := s.Admin.Schemas(ctx, topic)
	return history, s.explain(err)
}

func (l *log) readSchemas(ctx context.Context) (found schemas, err error) {
	found.source, err = l.source.schemas(ctx, l.topic)
	if err == nil {
		found.target, err = l.target.schemas(ctx, l.topic)
	}
	return found, err
}

// translator gives the target's number for each of the source's, or nil for a schema that the target lacks.
type translator map[string][]byte

func versionBytes(v schema.Version) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(v.Number))
}

func (s schemas) translator() translator {
	t := translator{}
	for _, own := range s.source {
		t[string(versionBytes(own))] = nil
		if theirs, ok := s.target.Find(own.Schema); ok {
			t[string(versionBytes(own))] = versionBytes(theirs)
		}
	}
	return t
}

// translate gives no number to an entry whose schema has been deleted,
// since it might be another schema's on the target.
func (t translator) translate(e entry) ([]byte, error) {
	own := e.Metadata.SchemaVersion
	theirs, isListed := t[string(own)]
	switch {
	case len(own) != 8:
		return own, nil
	case isListed && theirs == nil:
		return nil, refuse("the entry %s has a schema that the source has got since this run began: run it again", e.ID)
	}
	return theirs, nil
}
