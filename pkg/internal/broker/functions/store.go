package functions

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/runner"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

const (
	// pieceBytes is the size of a record of code.
	// piecesPerCommit keeps a large file from holding up the saving of cursors.
	pieceBytes      = 256 << 10
	piecesPerCommit = 16
	maxKeyBytes     = 4096
)

// store keeps functions in the metadata, so they are checksummed, backed up and repaired with the rest of it.
// Code is written first, under a new id, and counts only once the function's record names it.
type store struct{ *storage.Store }

func prefixOf(name function.Name) string { return name.String() + records.Separator }

func codePrefix(name function.Name, code records.FunctionCode) string {
	return prefixOf(name) + code.ID + records.Separator
}

func pieceKey(name function.Name, code records.FunctionCode, index int) string {
	return fmt.Sprintf("%s%06d", codePrefix(name, code), index)
}

// load passes over a damaged record, so that the broker starts. It deletes the code of uploads that were cut short.
func (s store) load(logger *slog.Logger) (all []records.Function, err error) {
	var unused []string
	err = s.View(func(tx *storage.Tx) error {
		codeInUse := map[string]string{}
		for key := range records.Functions.Keys(tx, "") {
			record, _, err := records.Functions.Get(tx, key)
			if err != nil {
				logger.Error("a function cannot be read, so it does not run", "function", key, "error", err)
				continue
			}
			all = append(all, record)
			codeInUse[key] = record.Code.ID + records.Separator
		}
		for key := range records.FunctionCodePieces.Keys(tx, "") {
			name, rest, _ := strings.Cut(key, records.Separator)
			if !records.Functions.Has(tx, name) || !strings.HasPrefix(rest, codeInUse[name]) {
				unused = append(unused, key)
			}
		}
		return nil
	})
	if err != nil || unused == nil {
		return all, err
	}
	err = s.Update(func(tx *storage.Tx) (err error) {
		for _, key := range unused {
			err = errors.Join(err, records.FunctionCodePieces.Delete(tx, key))
		}
		return err
	})
	if err != nil {
		logger.Warn("the code of an upload that was cut short could not be deleted", "error", err)
	}
	return all, nil
}

// writeCode leaves nothing behind if it fails, or else what load deletes.
func (s store) writeCode(name function.Name, content io.Reader) (records.FunctionCode, error) {
	code := records.FunctionCode{ID: rand.Text()}
	hash := sha256.New()
	for {
		data, err := io.ReadAll(io.LimitReader(content, pieceBytes*piecesPerCommit))
		if err == nil && len(data) == 0 {
			code.SHA256 = hex.EncodeToString(hash.Sum(nil))
			return code, nil
		}
		if err == nil {
			hash.Write(data)
			err = s.Update(func(tx *storage.Tx) (err error) {
				for piece := range slices.Chunk(data, pieceBytes) {
					err = errors.Join(err, records.FunctionCodePieces.Put(tx, pieceKey(name, code, code.Pieces), piece))
					code.Pieces++
				}
				return err
			})
		}
		if err != nil {
			return code, errors.Join(fmt.Errorf("store the code of %s: %w", name, err), s.deleteCode(name, code))
		}
		code.Size += int64(len(data))
	}
}

func (s store) deleteCode(name function.Name, code records.FunctionCode) error {
	return s.Update(
		func(tx *storage.Tx) error { return records.FunctionCodePieces.DeleteAll(tx, codePrefix(name, code)) },
	)
}

// readCode fails, having written some, if a piece is damaged or lost.
func (s store) readCode(name function.Name, code records.FunctionCode, out io.Writer) error {
	const damaged = "the stored code of %s is damaged: upload it again with 'functions update'"
	hash := sha256.New()
	for index := range code.Pieces {
		piece, err := records.Get(s.Store, records.FunctionCodePieces, pieceKey(name, code, index))
		if err != nil {
			return fmt.Errorf(damaged+" (%w)", name, err)
		}
		if _, err := io.MultiWriter(hash, out).Write(piece); err != nil {
			return err
		}
	}
	if hex.EncodeToString(hash.Sum(nil)) != code.SHA256 {
		return fmt.Errorf(damaged, name)
	}
	return nil
}

// put also deletes any code of the function's that the record does not name.
func (s store) put(record records.Function) error {
	name := record.Config.FullName()
	return s.Update(func(tx *storage.Tx) error {
		for _, key := range slices.Collect(records.FunctionCodePieces.Keys(tx, prefixOf(name))) {
			if strings.HasPrefix(key, codePrefix(name, record.Code)) {
				continue
			}
			if err := records.FunctionCodePieces.Delete(tx, key); err != nil {
				return err
			}
		}
		return records.Functions.Put(tx, name.String(), record)
	})
}

func (s store) delete(name function.Name) error {
	return s.Update(func(tx *storage.Tx) error {
		return errors.Join(
			records.Functions.Delete(tx, name.String()),
			records.FunctionCodePieces.DeleteAll(tx, prefixOf(name)),
			records.FunctionState.DeleteAll(tx, prefixOf(name)),
		)
	})
}

// state is one function's runner.State. A change is on disk when it returns.
type state struct {
	store store
	name  function.Name
}

func (s state) Get(key string) (*function.Value, error) {
	return records.Get(s.store.Store, records.FunctionState, prefixOf(s.name)+key)
}

func (s state) Change(key string, change func(*function.Value) (*function.Value, error)) error {
	if len(key) > maxKeyBytes {
		return function.Refuse("A key has at most %d bytes", maxKeyBytes)
	}
	key = prefixOf(s.name) + key
	return s.store.Update(func(tx *storage.Tx) error {
		if !records.Functions.Has(tx, s.name.String()) {
			return missing(s.name)
		}
		old, _, err := records.FunctionState.Get(tx, key)
		if err != nil {
			return err
		}
		value, err := change(old)
		if err != nil {
			return err
		}
		if value == nil {
			return records.FunctionState.Delete(tx, key)
		}
		if len(value.Data) > runner.MaxStateBytes {
			return function.Refuse("A value has at most %d bytes", runner.MaxStateBytes)
		}
		if old != nil {
			value.Version = old.Version + 1
		}
		return records.FunctionState.Put(tx, key, value)
	})
}
