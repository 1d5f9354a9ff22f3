package iceberg

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/storage"
)

// fileKey stands for a file's path under any spelling.
type fileKey xxh3.Uint128

func keyOf(uri string) fileKey { return fileKey(xxh3.HashString128(storage.Canonical(uri))) }

func (k fileKey) compare(other fileKey) int {
	if k.Hi != other.Hi {
		return cmp.Compare(k.Hi, other.Hi)
	}
	return cmp.Compare(k.Lo, other.Lo)
}

// record is what is kept of a source file: enough to see in a listing that it is
// new, changed or gone, in 32 bytes.
type record struct {
	key       fileKey
	version   uint64
	partition uint32
	// home indexes the manifests that hold the files, or is noRows, or is below
	// that for a file that was rewritten.
	home int32
}

const (
	noRows = -1

	recordBytes = 32
	ledgerMagic = "ILG1"
)

func recordOf(file scan.File) record {
	var stamp [16]byte
	binary.LittleEndian.PutUint64(stamp[:], uint64(file.Size))
	binary.LittleEndian.PutUint64(stamp[8:], uint64(file.Modified.UnixMilli()))
	var partition uint64
	for _, value := range file.Partition.Values {
		partition = xxh3.HashStringSeed(value, partition+1)
	}
	key := keyOf(file.URI)
	if file.Shared {
		key.Lo ^= partition
	}
	if text := file.Partition.Text; text != nil {
		partition = xxh3.HashStringSeed(text.Settings, partition)
	}
	return record{key: key, version: xxh3.HashStringSeed(file.Version, xxh3.Hash(stamp[:])), partition: uint32(partition)}
}

func (r record) inGroup(group int32) record {
	r.home = noRows - 1 - group
	return r
}

// group returns the number of the group in which a file was rewritten, if it was.
func (r record) group() (int32, bool) { return noRows - 1 - r.home, r.home < noRows }

func (r record) inPlace() bool { return r.home >= 0 }

func (r record) sameAs(other record) bool {
	return r.version == other.version && r.partition == other.partition
}

// ledger holds a record for every source file that was read, in key order.
type ledger []record

// with appends r, and doubles a full ledger. append would grow it by a quarter, and so copy it
// when it is nearly complete and memory is at its peak.
func (l ledger) with(r record) ledger {
	if len(l) == cap(l) {
		l = append(make(ledger, 0, max(2*len(l), 16)), l...)
	}
	return append(l, r)
}

func (l ledger) sort() { slices.SortFunc(l, func(a, b record) int { return a.key.compare(b.key) }) }

func (l ledger) find(key fileKey) (int, bool) {
	return slices.BinarySearchFunc(l, key, func(r record, key fileKey) int { return r.key.compare(key) })
}

// rewritten returns a copy of the records of the files that were rewritten.
func (l ledger) rewritten() (records ledger) {
	for _, r := range l {
		if _, rewritten := r.group(); rewritten {
			records = append(records, r)
		}
	}
	return records
}

func (l ledger) encode() []byte {
	data := append(make([]byte, 0, len(ledgerMagic)+len(l)*recordBytes+4), ledgerMagic...)
	for _, r := range l {
		data = binary.LittleEndian.AppendUint64(data, r.key.Hi)
		data = binary.LittleEndian.AppendUint64(data, r.key.Lo)
		data = binary.LittleEndian.AppendUint64(data, r.version)
		data = binary.LittleEndian.AppendUint32(data, r.partition)
		data = binary.LittleEndian.AppendUint32(data, uint32(r.home))
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// decodeLedger reads a ledger whose records point into homes manifests.
func decodeLedger(data []byte, homes int) (ledger, error) {
	errDamaged := errors.New("the list of source files is damaged")
	end := len(data) - 4
	if end < len(ledgerMagic) || string(data[:len(ledgerMagic)]) != ledgerMagic || (end-len(ledgerMagic))%recordBytes != 0 ||
		binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil, errDamaged
	}
	l := make(ledger, 0, end/recordBytes)
	for b := range slices.Chunk(data[len(ledgerMagic):end], recordBytes) {
		r := record{
			key:       fileKey{Hi: binary.LittleEndian.Uint64(b), Lo: binary.LittleEndian.Uint64(b[8:])},
			version:   binary.LittleEndian.Uint64(b[16:]),
			partition: binary.LittleEndian.Uint32(b[24:]),
			home:      int32(binary.LittleEndian.Uint32(b[28:])),
		}
		if int(r.home) >= homes || len(l) > 0 && l[len(l)-1].key.compare(r.key) >= 0 {
			return nil, errDamaged
		}
		l = append(l, r)
	}
	return l, nil
}
