package web

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// backupStall is how long a reader of a backup may take nothing. No space is reclaimed until it is done.
const backupStall = 5 * time.Minute

func (s *Server) mountBackup() { s.mount("GET", auth.SuperUser, s.backup, api.BackupPath) }

func (s *Server) backup(r *request) (any, error) {
	snapshot, err := s.Engine.Snapshot()
	if err != nil {
		return nil, err
	}
	r.response.Header().Set("Content-Type", "application/x-tar")
	r.response.Header().Set("Content-Length", strconv.FormatInt(snapshot.Size(), 10))
	if err := errors.Join(snapshot.Archive(impatientWriter{r.response}), snapshot.Close()); err != nil {
		s.Logger.Warn("a backup did not finish", "error", err) // Its reader sees fewer bytes than it was promised.
	}
	return emptyOK{}, nil
}

type impatientWriter struct{ http.ResponseWriter }

func (w impatientWriter) Write(data []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupStall)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(data)
}
