package parquet

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

// withoutChecksums gives seeds whose pages can change and still be decoded.
var withoutChecksums = []string{"arrow.parquet", "arrow_v2.parquet", "trino.parquet", "hive.parquet"}

func FuzzDecode(f *testing.F) {
	for _, path := range filesIn(f, fixtures) {
		f.Add(rowtest.Load(f, path).Data)
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, data []byte) {
		file := &rowtest.File{Data: data}
		var out datafile.Footer
		if err := d.Decode(t.Context(), file, file.Tail(), &out); err != nil {
			requireKnownError(t, err)
		} else if out.Rows < 0 || len(out.Columns) != out.Schema.Leaves || !slices.IsSorted(out.Splits) {
			t.Fatalf("got %+v", out)
		}
	})
}

func FuzzRows(f *testing.F) {
	for _, name := range withoutChecksums {
		f.Add(rowtest.Load(f, fixtures+name).Data)
	}
	f.Fuzz(readAnything)
}

// TestRandomDamage gets further in a short run than the fuzzer, which spends
// most of its changes on breaking the footer's framing.
func TestRandomDamage(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, name := range withoutChecksums {
		whole := rowtest.Load(t, fixtures+name).Data
		for range 400 {
			data := slices.Clone(whole)
			for range 1 + r.IntN(3) {
				i := r.IntN(len(data))
				data[i] = pick(r, 0, 0xff, data[i]+1, data[i]+2, data[i]-2, byte(r.Uint32()))
			}
			readAnything(t, data)
		}
	}
}

func readAnything(t *testing.T, data []byte) {
	rows := 0
	for batch, err := range new(Decoder).Rows(t.Context(), &rowtest.File{Data: data}, nil) {
		if err != nil {
			requireKnownError(t, err)
			return
		}
		for i := range batch.Columns {
			requireShape(t, &batch.Columns[i], batch.Rows)
		}
		// A few bytes can hold billions of nulls.
		if rows += batch.Rows; rows > 10_000 {
			return
		}
	}
}

// requireShape checks that v has a slot for each of n values.
func requireShape(t *testing.T, v *datafile.Vector, n int) {
	slots := max(len(v.Ints), len(v.Floats), len(v.Offsets)-1)
	if v.Len != n || len(v.Nulls) != 0 && len(v.Nulls) != n || len(v.Extra) != 0 && len(v.Extra) != n ||
		slots != n && len(v.Children) == 0 && v.Field.Kind != datafile.Null {
		t.Fatalf("want %d values, got %+v", n, v)
	}
	if v.Field.Kind == datafile.List || v.Field.Kind == datafile.Map {
		n = v.Offsets[n]
	}
	for i := range v.Children {
		requireShape(t, &v.Children[i], n)
	}
}

func requireKnownError(t *testing.T, err error) {
	known := []error{datafile.ErrCorrupt, datafile.ErrEncrypted, datafile.ErrUnsupported, datafile.ErrTooLarge}
	if !slices.ContainsFunc(known, func(target error) bool { return errors.Is(err, target) }) {
		t.Fatalf("unclassified error: %v", err)
	}
}
