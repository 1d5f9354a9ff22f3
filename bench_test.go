package icelift_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/iceberg/migratetest"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
)

var benchFiles = flag.Int("bench-files", 20_000, "the number of files in the benchmarks' table, 50 in a partition")

// large makes a table of 16 columns whose files are links to a few.
func (h *harness) large(name string, files int) {
	var columns []string
	for i := range 16 {
		columns = append(columns, fmt.Sprintf("c%d %s", i, []string{"bigint", "string"}[i%2]))
	}
	table := migratetest.Table{Name: name, Columns: strings.Join(columns, ", "), PartitionedBy: "day int"}
	h.check(h.CreateTable(h.t.Context(), table))
	table.Name, table.PartitionedBy = "seeds", ""
	h.check(h.CreateTable(h.t.Context(), table))
	var partitions []*metastore.Partition
	for day := range files / 50 {
		partitions = append(partitions, &metastore.Partition{Values: []string{fmt.Sprint(day)}})
	}
	h.check(h.Metastore.AddPartitions(h.t.Context(), inDefault(name), partitions))
	for seed := range 50 {
		rows := make([]row, 200)
		for i := range rows {
			for c := range 8 {
				rows[i] = append(rows[i], seed*1000+i*c, fmt.Sprint("value ", seed, i*c))
			}
		}
		h.insert("seeds", rows...)
	}
	seeds, err := os.ReadDir(h.path("seeds"))
	h.check(err)
	for day := range partitions {
		for _, seed := range seeds {
			h.check(os.Link(h.path("seeds", seed.Name()), h.path(name, fmt.Sprint("day=", day), seed.Name())))
		}
	}
}

// BenchmarkOperations times each operation through the library, on local disk and the
// embedded metastore.
func BenchmarkOperations(b *testing.B) {
	h := newHarness(b, nil)
	h.large("t", *benchFiles)
	type step = func() (*icelift.Result, error)
	migrate, rollback, abort := on(h.migrate, "t"), on(h.rollback, "t"), on(h.abort, "s")
	snapshot := func() (*icelift.Result, error) { return h.snapshot("t", "s") }
	verify := func(depth icelift.Depth) step {
		return func() (*icelift.Result, error) {
			return h.Verify(b.Context(), icelift.VerifyRequest{Table: "s", Depth: depth})
		}
	}
	for _, c := range []struct {
		name                string
		before, do, cleanUp step
	}{
		{"dry-run", nil, func() (*icelift.Result, error) {
			return h.Migrate(b.Context(), icelift.MigrateRequest{Table: "t", DryRun: true})
		}, nil},
		{"migrate", nil, migrate, rollback},
		{"rollback", migrate, rollback, nil},
		{"snapshot", nil, snapshot, abort},
		{"sync", snapshot, func() (*icelift.Result, error) { return h.sync("s") }, abort},
		{"verify-files", snapshot, verify(icelift.DepthFiles), abort},
		{"verify-footers", snapshot, verify(icelift.DepthFooters), abort},
		{"verify-rows", snapshot, verify(icelift.DepthRows), abort},
		{"cutover", snapshot, func() (*icelift.Result, error) { return h.cutover("s") }, func() (*icelift.Result, error) {
			h.ok(rollback())
			return abort()
		}},
		{"shadow", nil, func() (*icelift.Result, error) { return h.shadow(icelift.ShadowRequest{}) }, abort},
	} {
		b.Run(c.name, func(b *testing.B) {
			h.t = b
			untimed := func(do step) {
				if b.StopTimer(); do != nil {
					h.ok(do())
				}
				b.StartTimer()
			}
			for range b.N {
				untimed(c.before)
				h.ok(c.do())
				untimed(c.cleanUp)
			}
			b.ReportMetric(float64(*benchFiles*b.N)/b.Elapsed().Seconds(), "files/s")
		})
	}
}

// BenchmarkClone times a deep clone of the same table, as Delta.
func BenchmarkClone(b *testing.B) {
	u := newUpgrader(b, nil)
	u.large("t", *benchFiles)
	u.request.Allow = []finding.Code{finding.ManagedSource}
	u.upgrade(icelift.UpgradeEntry{OldTableName: "default.t", NewTableName: "main.s.t", InPlace: true})
	u.deltaEntry("d", "file:"+u.path("t"))
	for n := 0; b.Loop(); n++ {
		u.upgrade(u.to("default.d", fmt.Sprint("clone", n)))
	}
	b.ReportMetric(float64(*benchFiles*b.N)/b.Elapsed().Seconds(), "files/s")
}
