//go:build lab

package bench_test

import (
	"context"
	"encoding/json"
	"runtime"
	"time"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/metastore"
)

// An operation is one step of a table's life, as a command and as a call.
type operation struct {
	name    string
	command []string
	call    func(context.Context, *icelift.Migrator) (any, error)
	// before is not timed. check gets the command's output, or the call's result as JSON.
	before func()
	check  func(output []byte)
}

func calling[Request, Result any](method func(*icelift.Migrator, context.Context, Request) (Result, error), r Request) func(context.Context, *icelift.Migrator) (any, error) {
	return func(ctx context.Context, m *icelift.Migrator) (any, error) { return method(m, ctx, r) }
}

// reporting checks a result.
func (b *bench) reporting(check func(icelift.Result)) func([]byte) {
	return func(output []byte) { check(decode[icelift.Result](b, output)) }
}

func decode[T any](b *bench, output []byte) (value T) {
	b.check(json.Unmarshal(output, &value))
	return value
}

// holding checks that a table has the files of t.
func (b *bench) holding(name metastore.Name, t *table) func([]byte) {
	return func([]byte) { b.checkManifests(t, b.metadataOf(name), false) }
}

// lifeOf lists the operations, in an order that leaves t as it was, but for a new partition.
func (b *bench) lifeOf(t, avro, delta *table) []operation {
	second, third, fourth := b.newName(), b.newName(), b.newName()
	source, snapshot, added, shadow := t.name.String(), second.String(), third.String(), fourth.String()
	counts := func() icelift.Counts {
		return icelift.Counts{Files: t.want.Files, Rows: t.want.Rows, Bytes: t.want.Bytes}
	}
	verify := func(depth icelift.Depth) operation {
		return operation{
			name: "Verify at depth " + string(depth), command: []string{"verify", snapshot, "--depth", string(depth)},
			call:  calling((*icelift.Migrator).Verify, icelift.VerifyRequest{Table: snapshot, Depth: depth, DryRun: true}),
			check: b.reporting(func(r icelift.Result) { b.same("files verified", t.want.Files, r.Verification.Target.Files) }),
		}
	}
	migrate := func(name string, t *table) operation {
		return operation{
			name: name, command: []string{"migrate", t.name.String(), "--execute"},
			call:   calling((*icelift.Migrator).Migrate, icelift.MigrateRequest{Table: t.name.String()}),
			before: func() { b.reset(t) }, check: b.holding(t.name, t),
		}
	}
	return []operation{{
		name: "Dry run of Migrate", command: []string{"migrate", source},
		call:  calling((*icelift.Migrator).Migrate, icelift.MigrateRequest{Table: source, DryRun: true}),
		check: b.reporting(func(r icelift.Result) { b.same("counts", counts(), r.Counts) }),
	}, {
		name: "Assess", command: []string{"assess", source},
		call: calling((*icelift.Migrator).Assess, icelift.AssessRequest{Tables: []string{source}}),
		check: func(output []byte) {
			b.same("files assessed", t.want.Files, decode[icelift.Assessment](b, output).Summary.Total.Files)
		},
	}, {
		name: "Snapshot", command: []string{"snapshot", source, snapshot, "--execute"},
		call: calling((*icelift.Migrator).Snapshot, icelift.SnapshotRequest{Source: source, Table: snapshot}), check: b.holding(second, t),
	}, {
		name: "Sync of one new partition", command: []string{"sync", snapshot, "--execute"},
		call:   calling((*icelift.Migrator).Sync, icelift.SyncRequest{Table: snapshot}),
		before: func() { b.grow(t, t.files+t.each(), t.partitions+1) }, check: b.holding(second, t),
	}, verify(icelift.DepthFiles), verify(icelift.DepthFooters), verify(icelift.DepthRows), {
		name: "Status", command: []string{"status", snapshot},
		call: calling((*icelift.Migrator).Status, icelift.StatusRequest{Table: snapshot}),
		check: func(output []byte) {
			b.same("the phase, as no verification was recorded", icelift.PhaseBehind, decode[icelift.Status](b, output).Phase)
		},
	}, {
		name: "Cutover of a snapshot", command: []string{"cutover", snapshot, "--execute"},
		call: calling((*icelift.Migrator).Cutover, icelift.CutoverRequest{Table: snapshot}), check: b.holding(t.name, t),
	}, {
		name: "Shadow", command: []string{"shadow", source, shadow, "--execute"},
		call:   calling((*icelift.Migrator).Shadow, icelift.ShadowRequest{Source: source, Table: shadow}),
		before: func() { b.run("rollback", source, "--execute") },
		check: b.reporting(func(r icelift.Result) {
			b.same("rows written", t.want.Rows, r.Written.Rows)
			b.checkRows(t, fourth)
		}),
	}, {
		name: "Abort of the shadow", command: []string{"abort", shadow, "--execute"},
		call: calling((*icelift.Migrator).Abort, icelift.AbortRequest{Table: shadow}),
		check: func([]byte) {
			for object := range b.store.List(b.Context(), b.path(b.db, fourth.Table), nil) {
				b.Fatalf("%s is left", object.URI)
			}
		},
	}, {
		name: "AddFiles", command: []string{"add-files", source, added, "--execute"},
		call:   calling((*icelift.Migrator).AddFiles, icelift.AddFilesRequest{Source: source, Table: added}),
		before: func() { b.lab.Spark(b, emptyCopy(t, third)) }, check: b.holding(third, t),
	}, migrate("Migrate", t), {
		name: "Rollback", command: []string{"rollback", source, "--execute"},
		call:  calling((*icelift.Migrator).Rollback, icelift.RollbackRequest{Table: source}),
		check: func([]byte) { b.same("the Hive entry's metadata location", "", b.metadataOf(t.name)) },
	}, migrate("Migrate of Avro", avro), {
		name: "Finalize of Avro", command: []string{"finalize", avro.name.String(), "--execute"},
		call:  calling((*icelift.Migrator).Finalize, icelift.FinalizeRequest{Table: avro.name.String()}),
		check: b.reporting(func(r icelift.Result) { b.same("finalized", true, r.Finalized) }),
	}, b.rewriteToDelta(t), b.deepClone(delta)}
}

// operations times each operation once through each interface, at three sizes.
func operations(b *bench) {
	const filesEach = 25
	var timed []result
	var sizes []int
	for _, partitions := range []int{2, scaled(160), scaled(1600)} {
		files := partitions * filesEach
		sizes = append(sizes, files)
		t, avro := b.newTable(shape{parquetVisits, files, partitions, onDisk}), b.newTable(shape{avroVisits, files, 0, onDisk})
		delta := b.newDeltaTable(shape{parquetVisits, files, partitions, onDisk})
		for _, through := range []string{"command", "library"} {
			for i, op := range b.lifeOf(t, avro, delta) {
				if i == len(timed) {
					timed = append(timed, result{Work: op.name, Runs: 1, Series: map[string][]float64{}})
				}
				c := b.perform(op, through == "library")
				b.logf("%s of %d files, through the %s: %v", op.name, files, through, c)
				if timed[i].Series[through] = append(timed[i].Series[through], c.Seconds); c.PeakMB > 0 {
					timed[i].cost = c
				}
			}
		}
	}
	for _, r := range timed {
		r.Sizes = sizes
		b.record(r)
	}
}

func (b *bench) perform(op operation, library bool) cost {
	if op.before != nil {
		op.before()
	}
	if !library {
		o := b.run(op.command...)
		op.check(o.output)
		return o.cost
	}
	runtime.GC()
	started := time.Now()
	answer, err := op.call(b.Context(), icelift.New(b.hms, b.store, nil))
	took := time.Since(started)
	if err != nil {
		b.Fatalf("%s: %v", op.name, err)
	}
	output, err := json.Marshal(answer)
	b.check(err)
	op.check(output)
	return cost{Seconds: took.Seconds()}
}
