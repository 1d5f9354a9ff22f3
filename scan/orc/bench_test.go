package orc

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

func BenchmarkDecode(b *testing.B) {
	files := fixtures(b)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		b.Run(name, func(b *testing.B) {
			var d Decoder
			var footer datafile.Footer
			f, ctx := files[name], b.Context()
			b.ReportAllocs()
			for b.Loop() {
				if err := d.Decode(ctx, f, f.Tail(), &footer); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(footer.Columns)), "columns")
		})
	}
}

func BenchmarkRows(b *testing.B) {
	dir := rowtest.ConformanceDir(b, "orc")
	for _, name := range []string{"demo-12-zlib", "TestOrcFile.testDate2038", "orc_split_elim", "orc-file-11-format"} {
		b.Run(name, func(b *testing.B) {
			f := rowtest.Load(b, filepath.Join(dir, name+".orc"))
			b.ReportAllocs()
			total := 0
			for b.Loop() {
				rows, err := drain(new(Decoder).Rows(b.Context(), f, nil))
				if err != nil {
					b.Fatal(err)
				}
				total += rows
			}
			b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
