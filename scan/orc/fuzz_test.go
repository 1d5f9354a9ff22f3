package orc

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

// checkHostile reads a file that may be anything. Any error must be one of the
// documented kinds, and memory must stay far below what a file can claim.
func checkHostile(t *testing.T, f *rowtest.File) {
	const maxAllocated, maxBatches = 256 << 20, 8
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := new(Decoder).Decode(t.Context(), f, f.Tail(), new(datafile.Footer))
	if err == nil {
		batches := 0
		for batch, rowErr := range new(Decoder).rowsWithin(t.Context(), f, nil, limits{fetch: 4096, minRead: 64, decoded: 1 << 20}) {
			if batches++; rowErr != nil || batches > maxBatches {
				err = rowErr
				break
			}
			for c := range batch.Columns {
				rowtest.Value(&batch.Columns[c], batch.Rows-1)
			}
		}
	}
	kinds := []error{nil, datafile.ErrCorrupt, datafile.ErrEncrypted, datafile.ErrUnsupported, datafile.ErrTooLarge}
	if !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		t.Errorf("error of no known kind: %v", err)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > maxAllocated {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func FuzzFile(f *testing.F) {
	for _, file := range fixtures(f) {
		f.Add(file.Data)
	}
	f.Add(timestampIn("PST", kindTimestamp, 1, 8).build().Data)
	f.Fuzz(func(t *testing.T, data []byte) { checkHostile(t, &rowtest.File{Data: data}) })
}

// FuzzColumn puts its input in a sound container, where no compression keeps it
// from the decoders of values and statistics.
func FuzzColumn(f *testing.F) {
	for kind := range uint8(kindGeography) {
		stats := counted(3).sub(4, pb{}.text(1, "1").text(2, "2")).sub(6, pb{}.text(1, "1.5").text(2, "2E+1"))
		f.Add(kind, kind%4, uint8(3), []byte{}, signedV1(0, 1, 0), unsignedV1(1, 0, 2), []byte(stats))
		f.Add(kind, uint8(2), uint8(10), []byte{0xfe, 0xbf, 0xff}, []byte("\xc6\x09\x02\x02\x22\x42\x42\x46"), []byte{7, 1}, []byte{})
	}
	f.Fuzz(func(t *testing.T, kind, encoding, rows uint8, present, data, aux, stats []byte) {
		file := oneColumn(typeOf(typeKind(kind)).num(5, 20).num(6, 4), uint64(rows), map[uint64][]byte{
			streamPresent: present, streamData: data, streamLength: aux, streamSecondary: aux, streamDictionaryData: data,
		})
		file.origin, file.stats, file.zone = java, []pb{counted(uint64(rows)), stats}, "Asia/Kathmandu"
		file.encodings = map[int]pb{1: pb{}.num(1, uint64(encoding%4)).num(2, uint64(encoding/4))}
		if k := typeKind(kind); k == kindList || k == kindStruct || k == kindUnion {
			file.types = []pb{file.types[0], typeOf(k, 2), typeOf(kindLong)}
			file.streams = append(file.streams, testStream{2, streamPresent, present}, testStream{2, streamData, data})
		}
		checkHostile(t, file.build())
	})
}
