package icelift_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// transact commits what iceberg-go makes of a change.
func (h *harness) transact(name string, change func(*table.Transaction, []table.FileScanTask) error) {
	h.t.Helper()
	loaded := table.New(table.Identifier{"default", name}, h.metadata(name), "", iceio.LoadFSFunc(nil, "file:///"), nil)
	tasks, err := loaded.Scan().PlanFiles(h.t.Context())
	h.check(err)
	tx := loaded.NewTransaction()
	h.check(change(tx, tasks))
	commit, err := tx.TableCommit()
	h.check(err)
	h.commitAsEngine(name, commit.Updates...)
}

// deleteDay takes a partition of one file out of a table.
func (h *harness) deleteDay(name, day string) {
	h.t.Helper()
	h.transact(name, func(tx *table.Transaction, tasks []table.FileScanTask) error {
		i := slices.IndexFunc(tasks, func(task table.FileScanTask) bool {
			return fmt.Sprint(task.File.Partition()[ice.PartitionDataIDStart]) == day
		})
		return tx.ReplaceDataFilesWithDataFiles(h.t.Context(), []ice.DataFile{tasks[i].File}, nil, nil)
	})
}

// compact moves the rows of every file to a new one.
func (h *harness) compact(name string) {
	h.t.Helper()
	metadata := h.metadata(name)
	h.transact(name, func(tx *table.Transaction, tasks []table.FileScanTask) error {
		rewrite := tx.NewRewrite(nil)
		for _, task := range tasks {
			old := task.File
			data, err := os.ReadFile(localPath(old.FilePath()))
			h.check(err)
			uri := storage.Join(metadata.Location(), "data", digest([]byte(old.FilePath()))+filepath.Base(old.FilePath())+".parquet")
			h.check(h.Store.Create(h.t.Context(), uri, data))
			file, err := ice.NewDataFileBuilder(metadata.PartitionSpec(), ice.EntryContentData, uri, ice.ParquetFile, old.Partition(), nil, nil, old.Count(), old.FileSizeBytes())
			h.check(err)
			rewrite.DeleteFile(old).AddDataFile(file.Build())
		}
		return rewrite.Commit(h.t.Context())
	})
}

func TestAddFilesKnowsTheFilesThatAnEngineCompacted(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.target("ice", "id int, data string", "day int")
	request := icelift.AddFilesRequest{Source: "t", Table: "ice"}
	h.ok(h.AddFiles(t.Context(), request))
	h.compact("ice")
	h.insert("t", row{5, "new", 9})
	skipping := request
	skipping.SkipDuplicates = true
	h.ok(h.AddFiles(t.Context(), skipping))
	h.wantRows("ice", dailyRows, row{5, "new", 9})
	h.refused(finding.DuplicateFiles, h.addFiles(request))

	// Hive gives an old name to a new file.
	h.deleteDay("ice", "2")
	h.check(h.Overwrite(t.Context(), "t", row{7, "c", 2}))
	later := time.Now().Add(time.Minute)
	h.check(os.Chtimes(h.path("t", "day=2", "000000_0"), later, later))
	skipping.Allow = []finding.Code{finding.ReusedPaths}
	h.ok(h.AddFiles(t.Context(), skipping))
	h.wantRows("ice", h.rows("t"))
}

func TestSyncKnowsALateFileThatWasAddedByHandAndCompacted(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.migrate("t"))
	h.insert("t_backup_", row{5, "late", 9})
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "file:" + h.path("t"), Table: "t", PartitionFilter: map[string]string{"day": "9"}}))
	h.compact("t")
	h.ok(h.sync("t"))
	h.wantRows("t", dailyRows, row{5, "late", 9})
}

func TestAddFilesKnowsFilesThatWereAddedAndCompactedMeanwhile(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.target("ice", "id int, data string", "day int")
	request := icelift.AddFilesRequest{Source: "t", Table: "ice", SkipDuplicates: true}
	h.ok(h.AddFiles(t.Context(), request))
	h.insert("t", row{5, "new", 9})
	h.ok(h.racing(func() { h.ok(h.AddFiles(t.Context(), request)); h.compact("ice") }).AddFiles(t.Context(), request))
	h.wantRows("ice", dailyRows, row{5, "new", 9})
}

func TestCutoverOfACompactedSnapshot(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.snapshot("t", "s"))
	h.compact("s")
	h.insert("t", row{5, "new", 1})
	if v := h.ok(h.cutover("s")).Verification; v.Depth != icelift.DepthRows {
		t.Errorf("verification: %+v", v)
	}
	h.ok(h.rollback("t"))
	h.ok(h.cutover("s"))
	h.ok(h.finalize("t"))
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "file:" + h.path("t"), Table: "t", SkipDuplicates: true}))
	h.wantRows("t", dailyRows, row{5, "new", 1})
}

func TestFinalizeForgetsWhatLiesBeyondASyncThatTookFilesOut(t *testing.T) {
	t.Parallel()
	for _, undone := range []bool{false, true} {
		h := newHarness(t, nil)
		h.daily("t")
		first := h.ok(h.migrate("t")).SnapshotID
		tag := func(name string, id int64) table.Update {
			return table.NewSetSnapshotRefUpdate(name, id, table.TagRef, 0, 0, 0)
		}
		h.commitAsEngine("t", tag("other", first))
		long := time.Now().Add(-time.Hour)
		h.check(os.Chtimes(h.path("t", "day=2", "000000_0"), long, long))
		current := h.ok(h.sync("t")).SnapshotID
		if undone {
			h.commitAsEngine("t", tag("other", current), table.NewSetSnapshotRefUpdate(table.MainBranch, first, table.BranchRef, 0, 0, 0))
			current = first
		}
		h.refused(finding.ReusedPaths, on(h.finalize, "t"))
		h.commitAsEngine("t", tag("other", current))
		h.ok(h.finalize("t", finding.LateFiles))
		if left := h.metadata("t").Snapshots(); len(left) != 1 || left[0].SnapshotID != current {
			t.Errorf("undone: %t; snapshots %v, want only %d", undone, left, current)
		}
		h.wantRows("t", dailyRows)
	}
}

func TestFinalizeForgetsAnEnginesChangeOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.migrate("t"))
	h.deleteDay("t", "2")
	h.check(h.Overwrite(t.Context(), "t_backup_", row{7, "late", 1}))
	h.ok(h.sync("t"))
	h.refused(finding.IcebergChanges, on(h.finalize, "t"))
	h.ok(h.finalize("t", finding.IcebergChanges))
	h.wantRows("t", dailyRows[3:], row{7, "late", 1})
}
