//go:build lab

package bench_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/metastore/unity/unitytest"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/storage"
)

// upgrade moves a table to Delta on local disk. The catalog, which gets a few calls, is the fake.
func (b *bench) upgrade(name string, t *table, check func(folder string, log []byte)) operation {
	catalog := unitytest.Start(nil)
	b.Cleanup(catalog.Close)
	folder := b.path(b.db, b.newName().Table)
	config := icelift.UpgradeConfig{Tables: []icelift.UpgradeEntry{{OldTableName: t.name.String(), NewTableName: "main.s.t", NewLocation: "file:" + folder}}}
	text, err := json.Marshal(config)
	b.check(err)
	b.check(os.WriteFile(folder+".json", text, 0o644))
	return operation{
		name: name, command: []string{"upgrade", "--config", folder + ".json", "--unity-url", catalog.URL, "--execute"},
		call: func(ctx context.Context, m *icelift.Migrator) (any, error) {
			return m.Upgrade(ctx, catalog.Client(), icelift.UpgradeRequest{Config: config})
		},
		check: func([]byte) {
			log, err := os.ReadFile(filepath.Join(folder, firstCommit))
			b.check(err)
			check(folder, log)
		},
	}
}

func (b *bench) rewriteToDelta(t *table) operation {
	return b.upgrade("Upgrade with a rewrite", t, func(folder string, _ []byte) {
		log, err := delta.Read(b.Context(), b.store, folder, nil)
		b.check(err)
		var rows int64
		for file, err := range log.Files(b.Context()) {
			b.check(err)
			data, err := storage.ReadAll(b.Context(), b.store, file.URI, file.Size)
			b.check(err)
			opened, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
			b.check(err)
			rows += opened.NumRows()
		}
		b.same("rows in the files", t.want.Rows, rows)
	})
}

func (b *bench) deepClone(t *table) operation {
	return b.upgrade("Deep clone of Delta", t, func(folder string, log []byte) {
		var files, size int64
		for object, err := range b.store.List(b.Context(), folder, nil) {
			if b.check(err); strings.HasPrefix(object.URI, folder+"/day=") {
				files, size = files+1, size+object.Size
			}
		}
		b.same("files, bytes and add actions", []int64{t.want.Files, t.want.Bytes, t.want.Files}, []int64{files, size, int64(bytes.Count(log, []byte(`{"add":`)))})
	})
}

// cloneBesideLoop times deep clones and bare copies of the same files in turn, since the disk's
// pace changes from minute to minute.
func cloneBesideLoop(b *bench) {
	for _, s := range []shape{{parquetVisits, 40_000, 1600, onDisk}, {parquetSales, 4000, 80, onDisk}} {
		t := b.newDeltaTable(s.resized(scaled))
		var loops []float64
		r := b.median(3, func() cost {
			loops = append(loops, b.bareCopy(t))
			return b.perform(b.deepClone(t), false)
		})
		slices.Sort(loops)
		loop := loops[len(loops)/2]
		r.Work = fmt.Sprintf("Deep clone of %v, %.0f MB", t, float64(t.want.Bytes)/1e6)
		r.Note = fmt.Sprintf("%.1fx the time of a bare loop that copies and syncs them, which took %.1f s.", r.Seconds/loop, loop)
		b.record(r)
	}
}

// bareCopy writes no log, and leaves part of a file under its name if it is killed.
func (b *bench) bareCopy(t *table) (seconds float64) {
	folder := b.path(b.db, b.newName().Table)
	began := time.Now()
	var group errgroup.Group
	group.SetLimit(32)
	for n := range t.files {
		to := filepath.Join(folder, t.relative(n))
		if n%t.each() == 0 {
			b.check(os.MkdirAll(filepath.Dir(to), 0o755))
		}
		group.Go(func() error {
			source, err := os.Open(filepath.Join(t.folder, t.relative(n)))
			if err != nil {
				return err
			}
			defer source.Close()
			target, err := os.Create(to)
			if err != nil {
				return err
			}
			_, err = io.Copy(target, source)
			return errors.Join(err, target.Sync(), target.Close())
		})
	}
	b.check(group.Wait())
	return time.Since(began).Seconds()
}
