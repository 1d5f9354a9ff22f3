package parquet

import (
	"fmt"
	"testing"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

// BenchmarkFooter decodes a footer that Spark wrote, of 19 leaf columns.
func BenchmarkFooter(b *testing.B) {
	file := rowtest.Load(b, fixtures+"spark.parquet")
	run := func(name string, decode func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "files/s")
		})
	}
	var ours Decoder
	var out datafile.Footer
	run("icelift", func() error { return ours.Decode(b.Context(), file, file.Tail(), &out) })
	var theirs format.FooterDecoder
	_, footer := footerBytes(file)
	run("parquet-go", func() error {
		_, _, err := theirs.Decode(footer)
		return err
	})
}

func BenchmarkRows(b *testing.B) {
	type order struct {
		Key      int64
		Quantity int32   `parquet:",dict"`
		Price    float64 `parquet:",optional"`
		Day      int32   `parquet:",date,optional,dict"`
		Mode     string  `parquet:",dict"`
		Comment  string  `parquet:",plain"`
		Parts    []int32 `parquet:",list"`
	}
	const count = 200_000
	file := writeRows(b, count, func(i int) order {
		n := int32(uint32(i) * 2654435761 >> 8)
		return order{int64(i), n % 50, float64(n % 20), n % 2500, fmt.Sprint("mode ", n%7), fmt.Sprint("a comment on ", n), []int32{n, 1, 2}[:n%4]}
	}, pq.Compression(&pq.Snappy), pq.DataPageVersion(1))
	for name, columns := range map[string][]int{"seven columns": nil, "dates": {3}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range new(Decoder).Rows(b.Context(), file, columns) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(count*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
