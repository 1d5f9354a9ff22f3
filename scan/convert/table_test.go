package convert_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/avro"
	"github.com/icelift/icelift/scan/convert"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
	"github.com/icelift/icelift/scan/internal/tabletest"
	"github.com/icelift/icelift/scan/orc"
	"github.com/icelift/icelift/scan/parquet"
)

// table is a file, the columns that it was read as, and what an engine showed.
type table struct {
	Format  datafile.Format
	Columns string
	Spark   bool
	// Zone is the session's, in which Rows shows instants.
	Zone string
	Data []byte
	Rows [][]string
}

func (tb table) check(t *testing.T) {
	t.Helper()
	var rows func(context.Context, datafile.File, []int) iter.Seq2[*datafile.Batch, error]
	decode := new(parquet.Decoder).Decode
	switch rows = new(parquet.Decoder).Rows; tb.Format {
	case datafile.ORC:
		decode, rows = new(orc.Decoder).Decode, new(orc.Decoder).Rows
	case datafile.Avro:
		decode, rows = new(avro.Decoder).Decode, new(avro.Decoder).Rows
	}
	file, footer := &rowtest.File{Data: tb.Data}, &datafile.Footer{}
	if err := decode(t.Context(), file, file.Tail(), footer); err != nil {
		t.Fatal(err)
	}
	zone, err := time.LoadLocation(tb.Zone)
	if err != nil {
		t.Fatal(err)
	}
	def := &scan.Definition{Columns: tabletest.Columns(t, tb.Columns), Spark: tb.Spark}
	plan, err := convert.New(def, convert.Schema(def.Columns, nil), footer, &convert.Options{Zone: zone})
	if err != nil {
		t.Fatal(err)
	}
	got, err := tabletest.Rows(func(yield func(*datafile.Batch, error) bool) {
		for batch, err := range rows(t.Context(), file, plan.Columns()) {
			if err == nil {
				batch, err = plan.Apply(batch)
			}
			if !yield(batch, err) {
				return
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	tabletest.Compare(t, def.Columns, got, tb.Rows)
}

func TestRecordedTables(t *testing.T) {
	for name, tb := range tabletest.Recorded[table](t) {
		t.Run(name, tb.check)
	}
}
