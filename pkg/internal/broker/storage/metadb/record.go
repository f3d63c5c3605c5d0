package metadb

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// IndexMark starts the name of a table whose keys only grow, and whose reader knows which of them must be there.
const IndexMark = "#"

const (
	indexBucket   = "index"
	recordsBucket = "records"
	sumsSize      = 8
)

// Key names a record.
type Key struct{ Table, Name string }

func (k Key) String() string { return fmt.Sprintf("%q in %s", k.Name, k.Table) }

// Damaged is the error for a record that cannot be read.
func (k Key) Damaged() error { return fmt.Errorf("%w: the value of %s", damage.ErrCorrupt, k) }

func (k Key) bytes() []byte { return []byte(k.Table + "\x00" + k.Name) }

func (k Key) isIndex() bool { return strings.HasPrefix(k.Table, IndexMark) }

// record is a key and a value as they are stored.
type record struct{ key, value []byte }

func seal(key Key, data []byte) record {
	r := record{key.bytes(), make([]byte, 0, sumsSize+len(data))}
	keySum := damage.Checksum(0, r.key)
	r.value = binary.LittleEndian.AppendUint32(r.value, keySum)
	r.value = append(binary.LittleEndian.AppendUint32(r.value, damage.Checksum(keySum, data)), data...)
	return r
}

func (r record) name() Key {
	table, name, _ := strings.Cut(string(r.key), "\x00")
	return Key{table, name}
}

func (r record) hasRightKey() bool {
	return len(r.value) >= sumsSize && binary.LittleEndian.Uint32(r.value) == damage.Checksum(0, r.key)
}

func (r record) isRight() bool {
	return r.hasRightKey() &&
		binary.LittleEndian.Uint32(
			r.value[4:],
		) == damage.Checksum(binary.LittleEndian.Uint32(r.value), r.value[sumsSize:])
}

// weight is what a stored value, or nil, adds to its bucket's sum.
func weight(value []byte) uint64 {
	if len(value) < sumsSize {
		return 0
	}
	return binary.LittleEndian.Uint64(value)
}

func (r record) mend() bool {
	if len(r.value) < sumsSize {
		return false
	}
	if !r.hasRightKey() {
		return damage.Mend(r.key, r.isRight) || damage.Mend(r.value[:4], r.isRight)
	}
	return damage.Mend(r.value[4:], r.isRight)
}
