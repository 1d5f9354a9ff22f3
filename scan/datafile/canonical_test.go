package datafile_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/icelift/icelift/scan/avro"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
	"github.com/icelift/icelift/scan/parquet"
)

type rowsFunc func(context.Context, datafile.File, []int) iter.Seq2[*datafile.Batch, error]

// readFile returns the footer of a Parquet or Avro file and its rows in the
// lab's canonical text, having checked the one against the other.
func readFile(t *testing.T, path string) (*datafile.Footer, [][]string) {
	t.Helper()
	file := rowtest.Load(t, path)
	decode, read := new(parquet.Decoder).Decode, rowsFunc(new(parquet.Decoder).Rows)
	if strings.HasSuffix(path, ".avro") {
		decode, read = new(avro.Decoder).Decode, new(avro.Decoder).Rows
	}
	var footer datafile.Footer
	if err := decode(t.Context(), file, file.Tail(), &footer); err != nil {
		t.Fatal(err)
	}
	if err := rowtest.CheckStats(&footer, read(t.Context(), file, nil)); err != nil {
		t.Fatal(err)
	}
	values, err := rowtest.Collect(read(t.Context(), file, nil))
	if err != nil {
		t.Fatal(err)
	}
	rows := make([][]string, len(values))
	for i, row := range values {
		for c, value := range row {
			rows[i] = append(rows[i], rowtest.Cell(footer.Schema.Root.Children[c], value))
		}
	}
	return &footer, rows
}
