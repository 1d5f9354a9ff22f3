//go:build lab

package bench_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
)

// usual is the table that several rows share.
var usual = shape{parquetSales, 100_000, 2000, onDisk}

// migrate times our migration of t, and leaves t as it was.
func (b *bench) migrate(t *table, runs int) result {
	first := true
	return b.median(runs, func() cost {
		o := b.run("migrate", t.name.String(), "--execute")
		// The bounds of a hundred columns take iceberg-go longer than the whole row.
		if b.checkManifests(t, b.metadataOf(t.name), first && t.seeds.name != wideSales.name); first {
			b.checkRows(t, t.name)
		}
		b.reset(t)
		first = false
		return o.cost
	})
}

// enginePeers find a table's files and partitions by themselves.
func (b *bench) enginePeers() []peer {
	cores := runtime.NumCPU()
	return []peer{b.trinoMigrate(), b.sparkCall("migrate", cores, 1), b.sparkCall("add_files", 4*cores, 1)}
}

func (b *bench) allPeers() []peer {
	cores := runtime.NumCPU()
	return append(b.enginePeers(), b.icebergGo(cores), b.icebergGo(8*cores), b.pyIceberg(cores))
}

// raceMigration ranks the peers on one in every so many of the partitions.
func (b *bench) raceMigration(work string, s shape, oneIn int, goal float64, peers []peer) {
	full := b.tableOf(s)
	ours := b.migrate(full, 3)
	ours.Work = fmt.Sprintf(work, full)
	trial := b.tableOf(s.resized(func(n int) int { return n / oneIn }))
	b.record(b.against(ours, race{trial: trial, full: full, peers: peers, goal: goal}))
}

func migrateParquet(b *bench) { b.raceMigration("Migrate Parquet, %v", usual, 20, 8, b.allPeers()) }

func migrateORC(b *bench) {
	b.raceMigration("Migrate ORC, %v", shape{orcSales, 100_000, 2000, onDisk}, 20, 4, b.enginePeers())
}

func migrateWide(b *bench) {
	b.raceMigration("Migrate 500 columns, %v", shape{wideSales, 100_000, 2000, onDisk}, 200, 4, b.allPeers())
}

func migrateVarchar(b *bench) {
	b.raceMigration("Migrate with a varchar column, %v", shape{boundedSales, 100_000, 2000, onDisk}, 20, 4, b.allPeers())
}

// The partitions are the work here, so the peers that are let off them do not run.
func migratePartitions(b *bench) {
	b.raceMigration("Migrate %v", shape{parquetSales, 20_000, 20_000, onDisk}, 20, 4, b.enginePeers())
}

func migrateOnHDFS(b *bench) {
	b.raceMigration("Migrate on HDFS, %v", shape{hdfsSales, 100_000, 2000, onHDFS}, 20, 4, b.enginePeers())
}

// planning has Spark plan queries, in turn, on our table and on that of its own migrate.
func planning(b *bench) {
	t, ours := b.tableOf(usual), b.newName()
	b.checkManifests(t, b.run("snapshot", t.name.String(), ours.String(), "--execute").MetadataLocation, false)
	spark := b.sparkCall("migrate", runtime.NumCPU(), 1)
	migration, metadataURI, err := spark.run(t)
	b.check(err)
	b.checkManifests(t, metadataURI, false)
	const warmUps, queries = 10, 21
	var seconds [2][]float64
	b.check(json.Unmarshal(b.lab.Python(b, fmt.Sprintf(`
		import time
		result = [[], []]
		for query in range(%d):
		    for times, table in zip(result, (%q, %q)):
		        started = time.perf_counter()
		        plan = spark.sql(f"SELECT * FROM ice.{table} WHERE day = {query * 617 %% %d}")._jdf.queryExecution()
		        assert plan.toRdd().getNumPartitions() > 0
		        times.append(time.perf_counter() - started)`, warmUps+queries, ours, t.name, t.partitions)), &seconds))
	median := func(i int) float64 { return slices.Sorted(slices.Values(seconds[i][warmUps:]))[queries/2] }
	b.logf("Spark plans in %.3f s on our table, and in %.3f s on its own", median(0), median(1))
	b.record(result{
		Work: fmt.Sprintf("Spark plans a one-partition query, %v", t), cost: cost{Seconds: median(0)}, Runs: queries,
		Peer: &attempt{Name: "The table from Spark migrate", Seconds: median(1)}, Goal: "1x", Met: median(0) <= median(1),
		Note: fmt.Sprintf("Spark's migrate, with %s, took %.0f s.", spark.settings, migration),
	})
}

func memoryFlat(b *bench) { b.memory(shape{parquetSales, 100_000, 0, onDisk}) }

func memoryPartitioned(b *bench) { b.memory(shape{parquetSales, 100_000, 10_000, onDisk}) }

// memory migrates a table, and again once it has grown tenfold.
func (b *bench) memory(s shape) {
	const limitMB, growthLimit = 256, 11
	t := b.newTable(s.resized(scaled))
	once := func() cost {
		b.logf("made a table of %v", t)
		o := b.run("migrate", t.name.String(), "--execute")
		b.logf("icelift: %v", o.cost)
		b.checkManifests(t, b.metadataOf(t.name), false)
		return o.cost
	}
	small := once()
	b.reset(t)
	b.grow(t, 10*t.files, 10*t.partitions)
	large := once()
	growth := large.Seconds / small.Seconds
	b.record(result{
		Work: fmt.Sprintf("Migrate %v", t), cost: large, Runs: 1,
		Goal: fmt.Sprintf("%d MB, and %dx the time of a tenth", limitMB, growthLimit), Met: large.PeakMB < limitMB && growth <= growthLimit,
		Note: fmt.Sprintf("%.1fx the time of a tenth, which took %.1f s and %.0f MB.", growth, small.Seconds, small.PeakMB),
	})
}
