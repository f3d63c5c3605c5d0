package metadb

import (
	"errors"
	"io/fs"
	"os"
)

// salvageBatch is the bytes of records that one commit takes.
const salvageBatch = 8 << 20

// Salvage copies every record that can be read into a new file, and opens that. It does not change the old one.
func Salvage(from, to string, options Options) (*DB, Report, error) {
	bolt, err := openBolt(to, options)
	if err != nil {
		return nil, Report{}, err
	}
	db := &DB{options: options, bolt: bolt}
	report, err := db.fillFrom(from)
	if err != nil {
		return nil, report, errors.Join(err, db.Close())
	}
	return db, report, nil
}

func (db *DB) fillFrom(path string) (Report, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Report{Broken: []string{"it is missing"}, MayLackRecords: true}, nil
	} else if err != nil {
		return Report{}, err
	}
	var (
		batch []write
		size  int
	)
	flush := func() error {
		defer func() {
			batch = nil
			size = 0
		}()
		return db.Update(func(tx *Tx) error { return tx.apply(batch...) })
	}
	in, err := inspect(file, func(r record) error {
		batch = append(batch, write{r, r.name().isIndex()})
		size += len(r.key) + len(r.value)
		if size < salvageBatch {
			return nil
		}
		return flush()
	})
	if err := errors.Join(err, file.Close()); err != nil {
		return Report{}, err
	}
	return in.Report, flush()
}
