package avro

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

const everyWire = `{"type":"record","name":"r","fields":[
	{"name":"a","type":["null",{"type":"map","values":["long","null",{"type":"enum","name":"e","symbols":["A"]}]}]},
	{"name":"b","type":{"type":"array","items":{"type":"bytes","logicalType":"decimal","precision":4}}},
	{"name":"c","type":["boolean","float","double","e",{"type":"fixed","name":"f","size":2}]}]}`

func FuzzParseSchema(f *testing.F) {
	f.Add([]byte(everyWire))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, err := ParseSchema(text); err != nil {
			requireKnownError(t, err)
		} else if s.Root.Kind == datafile.Unknown || s.Leaves > 2*datafile.MaxFields {
			t.Fatalf("got %+v", s)
		}
	})
}

func FuzzFile(f *testing.F) {
	paths, err := filepath.Glob(fixtures + "*.avro")
	if err != nil || len(paths) == 0 {
		f.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		f.Add(rowtest.Load(f, path).Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { readAnything(t, &rowtest.File{Data: data}) })
}

func FuzzBlock(f *testing.F) {
	f.Add(int64(1), long(1, 1)+text("k")+long(2, 0, 0, 1)+text("\xff")+long(0, 4)+"xy")
	f.Fuzz(func(t *testing.T, rows int64, data string) {
		readAnything(t, fileOf(header(everyWire), block(rows, data)))
	})
}

// readAnything requires that a file whose rows can be read has just as many by
// its block headers.
func readAnything(t *testing.T, file *rowtest.File) {
	footer, footerErr := decode(t, file)
	var rows int64
	for batch, err := range new(Decoder).Rows(t.Context(), file, nil) {
		if err != nil {
			requireKnownError(t, err)
			return
		}
		for i := range batch.Columns {
			rowtest.Value(&batch.Columns[i], batch.Rows-1) // panics if a slot is missing
		}
		// Rows of no bytes can be endless.
		if rows += int64(batch.Rows); rows > 10_000 {
			return
		}
	}
	if footerErr != nil || footer.Rows != rows {
		t.Fatalf("read %d rows, counted %d: %v", rows, footer.Rows, footerErr)
	}
}

func requireKnownError(t *testing.T, err error) {
	if !errors.Is(err, datafile.ErrCorrupt) && !errors.Is(err, datafile.ErrUnsupported) && !errors.Is(err, datafile.ErrTooLarge) {
		t.Fatalf("unclassified error: %v", err)
	}
}
