package icelift_test

import (
	"os"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/iceberg/migratetest"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
)

// overwriteLater overwrites a partition of t, once the clocks that date files and commits have moved on.
func (h *harness) overwriteLater(name, partition string, r row) (sameSize bool) {
	h.t.Helper()
	file := partition + "/000000_0"
	size := len(h.files("t")[file])
	h.check(h.Overwrite(h.t.Context(), name, r))
	later := time.Now().Add(2 * time.Millisecond)
	h.check(os.Chtimes(h.path("t", file), later, later))
	time.Sleep(time.Until(later))
	return size == len(h.files("t")[file])
}

func TestAddFilesDoesNotSkipAFileThatWasOverwritten(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*harness){
		"at once": func(*harness) {},
		"after its snapshot has expired": func(h *harness) {
			added := h.metadata("ice").CurrentSnapshot().SnapshotID
			h.snapshotAsEngine("ice", table.OpAppend)
			h.commitAsEngine("ice", table.NewRemoveSnapshotsUpdate([]int64{added}, false))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, nil)
			h.daily("t")
			h.target("ice", "id int, data string", "day int")
			request := icelift.AddFilesRequest{Source: "t", Table: "ice", SkipDuplicates: true}
			h.ok(h.AddFiles(t.Context(), request))
			meanwhile(h)
			h.ok(h.AddFiles(t.Context(), request))
			if !h.overwriteLater("t", "day=2", row{7, "x", 2}) {
				t.Fatal("the size changed")
			}
			h.refused(finding.ReplacedFiles, h.addFiles(request))
			request.Allow = []finding.Code{finding.ReplacedFiles}
			if result := h.ok(h.AddFiles(t.Context(), request)); result.Duplicates != 3 || result.Added.Files != 0 {
				t.Errorf("result: %+v", result)
			}
		})
	}
}

func TestAddFilesDoesNotSkipANewFileUnderARewrittenOnesName(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]func(*harness){
		"by add-files": func(h *harness) {
			h.target("ice", "id int, data string", "day int")
			h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "t", Table: "ice", RewriteIncompatible: true}))
		},
		"by shadow": func(h *harness) { h.ok(h.Shadow(t.Context(), icelift.ShadowRequest{Source: "t", Table: "ice"})) },
		"before finalize": func(h *harness) {
			h.ok(h.Shadow(t.Context(), icelift.ShadowRequest{Source: "t", Table: "ice"}))
			h.alter("t", func(e *metastore.Table) { e.Type, e.Parameters["EXTERNAL"] = metastore.ExternalTable, "TRUE" })
			entry := h.entry("t")
			h.check(h.Metastore.DropTable(t.Context(), inDefault("t"), nil))
			h.ok(h.finalize("ice"))
			h.check(h.Metastore.CreateTable(t.Context(), entry, nil))
			partition := &metastore.Partition{Values: []string{"1"}, Storage: entry.Storage}
			partition.Storage.Location += "/day=1"
			h.check(h.Metastore.AddPartitions(t.Context(), inDefault("t"), []*metastore.Partition{partition}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, nil)
			h.mixed()
			rewrite(h)
			request := icelift.AddFilesRequest{Source: "t", Table: "ice", SkipDuplicates: true, RewriteIncompatible: true}
			h.ok(h.AddFiles(t.Context(), request))
			h.overwriteLater("t", "day=1", row{7, "new", 1})
			h.refused(finding.ReplacedFiles, h.addFiles(request))
		})
	}
}

func TestSyncNoticesThatAFileAddedByHandWasOverwritten(t *testing.T) {
	t.Parallel()
	for data, code := range map[string]finding.Code{"LATE": finding.ReplacedFiles, "much later": finding.DuplicateFiles} {
		h := newHarness(t, nil)
		h.daily("t")
		h.ok(h.migrate("t"))
		h.insert("t_backup_", row{5, "late", 9})
		h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "file:" + h.path("t"), Table: "t", PartitionFilter: map[string]string{"day": "9"}}))
		h.overwriteLater("t_backup_", "day=9", row{6, data, 9})
		h.refused(code, func() (*icelift.Result, error) { return h.sync("t") })
	}
}

func TestAddFilesRewritesAgainWhatAnEngineHasUndone(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	want := h.mixed()
	h.target("ice", "id int, data string", "day int")
	request := icelift.AddFilesRequest{Source: "t", Table: "ice", SkipDuplicates: true, RewriteIncompatible: true, Allow: []finding.Code{finding.ReusedPaths}}
	addAll := func() int64 {
		t.Helper()
		h.ok(h.AddFiles(t.Context(), request))
		h.wantRows("ice", want)
		return h.metadata("ice").CurrentSnapshot().SnapshotID
	}
	setBack := func(snapshotID int64) {
		h.commitAsEngine("ice", table.NewSetSnapshotRefUpdate(table.MainBranch, snapshotID, table.BranchRef, 0, 0, 0))
	}
	empty := h.metadata("ice").CurrentSnapshot().SnapshotID
	undone := addAll()
	setBack(empty)
	first := addAll()

	h.check(h.CreateTable(t.Context(), migratetest.Table{Name: "u", Columns: "id int, data int", PartitionedBy: "day int"}))
	h.insert("u", row{5, 50, 5})
	h.alter("u", func(e *metastore.Table) { e.Storage.Columns[1].Type = "string" })
	addMore := func() {
		t.Helper()
		h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "u", Table: "ice", RewriteIncompatible: true}))
	}
	addMore()
	setBack(first)
	addAll()
	addMore()
	want = append(want, row{5, "50", 5})
	last := addAll()

	// Expiry cuts the history off from the commit that still counts, and then takes that too.
	h.snapshotAsEngine("ice", table.OpAppend)
	between := h.metadata("ice").CurrentSnapshot().SnapshotID
	h.snapshotAsEngine("ice", table.OpReplace)
	for _, expired := range [][]int64{{between}, {empty, undone, first, last}} {
		h.commitAsEngine("ice", table.NewRemoveSnapshotsUpdate(expired, false))
		addAll()
	}

	h.transact("ice", func(tx *table.Transaction, _ []table.FileScanTask) error {
		return tx.Delete(t.Context(), ice.AlwaysTrue{}, nil)
	})
	addMore()
	addAll()
}

func TestAFileAddedByHandGoesWhenHiveOverwritesItsPartition(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.migrate("t"))
	h.insert("t_backup_", row{5, "late", 2})
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "t_backup_", Table: "t", SkipDuplicates: true}))
	h.check(os.Remove(h.path("t", "day=2", "000000_0_copy_1")))
	h.refused(finding.MissingFiles, on(h.finalize, "t"))
	h.check(h.Overwrite(t.Context(), "t_backup_", row{6, "later", 2}))
	h.ok(h.sync("t"))
	h.ok(h.finalize("t"))
	h.wantRows("t", dailyRows[:2], dailyRows[3], row{6, "later", 2})
}

func TestNoPathIsAddedThatExpiryWouldDelete(t *testing.T) {
	t.Parallel()
	for name, takeOut := range map[string]func(h *harness, before int64){
		"deleted": func(h *harness, _ int64) { h.deleteDay("ice", "2") },
		"set back": func(h *harness, before int64) {
			h.commitAsEngine("ice", table.NewSetSnapshotRefUpdate(table.MainBranch, before, table.BranchRef, 0, 0, 0))
		},
		"compacted, and overwritten": func(h *harness, _ int64) {
			h.compact("ice")
			h.overwriteLater("t", "day=2", row{7, "x", 2})
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, nil)
			h.daily("t")
			h.target("ice", "id int, data string", "day int")
			before := h.metadata("ice").CurrentSnapshot().SnapshotID
			request := icelift.AddFilesRequest{Source: "t", Table: "ice", SkipDuplicates: true}
			h.ok(h.AddFiles(t.Context(), request))
			takeOut(h, before)
			h.refused(finding.ReusedPaths, h.addFiles(request))
			request.Allow = []finding.Code{finding.ReusedPaths}
			if h.ok(h.AddFiles(t.Context(), request)).Added.Files == 0 {
				t.Error("nothing was added, although it was allowed")
			}
		})
	}
	t.Run("by sync", func(t *testing.T) {
		h := newHarness(t, nil)
		h.daily("t")
		h.ok(h.migrate("t"))
		h.insert("t_backup_", row{5, "late", 9})
		h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "t_backup_", Table: "t", SkipDuplicates: true}))
		h.deleteDay("t", "9")
		h.refused(finding.ReusedPaths, func() (*icelift.Result, error) { return h.sync("t") })
	})
}
