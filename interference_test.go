package icelift_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/go-cmp/cmp"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/iceberg/migratetest"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/metastoretest"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage/storagetest"
)

func (h *harness) migrateRewriting(name string) (*icelift.Result, error) {
	return h.Migrate(h.t.Context(), icelift.MigrateRequest{Table: name, RewriteIncompatible: true})
}

func (h *harness) rename(from, to string) {
	h.t.Helper()
	h.alter(from, func(e *metastore.Table) { e.Name = to })
}

// dieAt migrates t in a process that makes no call from the first one that is picked.
func (h *harness) dieAt(request icelift.MigrateRequest, picked func(storagetest.Op) bool) {
	h.t.Helper()
	dead := make(chan struct{}, 1)
	h.Server.Intercept(func(metastoretest.Call) metastoretest.Fault {
		if len(dead) > 0 {
			return metastoretest.Disconnect
		}
		return metastoretest.NoFault
	})
	store := storagetest.Intercept(h.Store, func(op storagetest.Op) (fault storagetest.Fault) {
		if len(dead) == 0 && picked(op) {
			dead <- struct{}{}
		}
		if len(dead) > 0 {
			fault.Before = errors.New("injected")
		}
		return fault
	})
	client, err := metastore.Dial(h.t.Context(), h.Server.URI(), &metastore.Options{RetryFor: -1})
	h.check(err)
	if _, err := icelift.New(client, store, nil).Migrate(h.t.Context(), request); err == nil {
		h.t.Fatal("it did not die")
	}
	h.check(client.Close())
	h.Server.Intercept(nil)
	h.Server.ExpireLocks()
}

func TestFinalizeKeepsASnapshotThatAnEngineRolledBackTo(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.flat("t")
	first := h.ok(h.migrate("t")).SnapshotID
	h.insert("t_backup_", row{4, "late"})
	h.ok(h.sync("t"))
	h.commitAsEngine("t", table.NewSetSnapshotRefUpdate(table.MainBranch, first, table.BranchRef, 0, 0, 0))
	h.wantRows("t", flatRows)
	h.refused(finding.LateFiles, on(h.finalize, "t"))
	h.ok(h.finalize("t", finding.LateFiles))
	h.wantRows("t", flatRows)
}

func TestFinalizeSeesABackupThatGotItsNameBackByHand(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.mixed()
	h.ok(h.migrateRewriting("t"))
	h.rename("t", "t_ice")
	h.rename("t_backup_", "t")
	_, err := h.Finalize(t.Context(), icelift.FinalizeRequest{Table: "t_ice", DeleteSuperseded: true})
	if left := len(h.files("t/day=1")); !errors.Is(err, icelift.ErrRefused) || left != 2 {
		t.Errorf("got %v; the Hive table has %d of 2 files, and purge is %q", err, left, h.entry("t_ice").Parameters["external.table.purge"])
	}
}

func TestFinalizeSparesAPartitionInsideAnotherTable(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("other")
	h.daily("t")
	borrowed := &metastore.Partition{Values: []string{"9"}}
	borrowed.Storage.Location = "file:" + h.path("other", "day=2")
	h.check(h.Metastore.AddPartitions(t.Context(), inDefault("t"), []*metastore.Partition{borrowed}))
	h.ok(h.shadow(icelift.ShadowRequest{}))
	h.ok(h.cutover("s"))
	h.refused(finding.FilesInUse, func() (*icelift.Result, error) {
		return h.Finalize(t.Context(), icelift.FinalizeRequest{Table: "t", DeleteSuperseded: true})
	})
}

func TestRollbackMovesNoFileOfAnotherIcebergTable(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	twin := migratetest.Table{Name: "twin", Columns: "id int, data string", PartitionedBy: "day int", External: true, Location: h.entry("t").Storage.Location}
	h.check(h.CreateTable(t.Context(), twin))
	h.insert("twin", row{7, "g", 7})
	h.ok(h.migrate("t"))
	h.ok(h.migrate("twin"))
	h.snapshotAsEngine("t", table.OpAppend)
	before := h.files("t/data")
	h.ok(h.rollback("twin"))
	if diff := cmp.Diff(before, h.files("t/data")); diff != "" {
		t.Errorf("the data folder of t (-before +after):\n%s", diff)
	}
}

func TestSyncDoesNotRepeatALateFileThatWasAddedByHand(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.migrate("t"))
	h.insert("t_backup_", row{5, "late", 9})
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "file:" + h.path("t"), Table: "t", PartitionFilter: map[string]string{"day": "9"}}))
	h.ok(h.sync("t"))
	h.ok(h.finalize("t"))
	h.wantRows("t", dailyRows, row{5, "late", 9})
}

func TestAddFilesKnowsTheFilesThatAShadowRewrote(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.shadow(icelift.ShadowRequest{}))
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "t", Table: "s", SkipDuplicates: true}))
	h.wantRows("s", dailyRows)
}

func TestTheSwitchNoticesThatARewrittenFileIsGone(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	want := h.mixed()
	h.dieAt(icelift.MigrateRequest{Table: "t", RewriteIncompatible: true}, func(op storagetest.Op) bool {
		return op.Kind == storagetest.OpCreate && strings.HasSuffix(op.URI, ".metadata.json")
	})
	// As a rollback leaves it that is killed while it deletes.
	for path := range h.files("t/_icelift") {
		if strings.HasSuffix(path, ".parquet") {
			h.check(os.Remove(h.path("t/_icelift", path)))
		}
	}
	h.ok(h.Migrate(t.Context(), icelift.MigrateRequest{Table: "t", RewriteIncompatible: true, DropBackup: true}))
	h.wantRows("t", want)
}

func TestAbortSparesARenamedTableWhoseSwitchWasNotFinished(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.flat("t")
	h.dieAt(icelift.MigrateRequest{Table: "t"}, func(op storagetest.Op) bool {
		return op.Kind == storagetest.OpDelete && strings.HasSuffix(op.URI, "unfinished.json")
	})
	h.rename("t", "u")
	h.wantRows("u", flatRows)
	h.refused(finding.NameTaken, on(h.abort, "t"))
	h.refused(finding.NameTaken, on(h.migrate, "t"))
	h.wantRows("u", flatRows)
}

func TestFinalizeSeesARenamedSourceOfAddedFiles(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.check(h.CreateTable(t.Context(), migratetest.Table{Name: "t", Columns: "id int, data string", External: true, Location: "file:" + h.path("external")}))
	h.insert("t", flatRows...)
	h.target("ice", "id int, data string", "")
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "t", Table: "ice"}))
	h.rename("t", "t_old")
	if _, err := h.finalize("ice"); !errors.Is(err, icelift.ErrRefused) {
		t.Errorf("got %v, and purge is %q while t_old has the files", err, h.entry("ice").Parameters["external.table.purge"])
	}
}

func TestABlockerAfterACommitIsNoRefusal(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.check(h.CreateTable(t.Context(), migratetest.Table{Name: "t", Columns: "id int, data string", PartitionedBy: "day int"}))
	h.insert("t", row{1, "1", 1}, row{2, "two", 2})
	_, err := h.shadow(icelift.ShadowRequest{Cast: map[string]string{"data": "int"}, BatchBytes: 1})
	if errors.Is(err, icelift.ErrRefused) || !errors.Is(err, finding.LossyCast) {
		t.Errorf("got %v", err)
	}
	h.wantRows("s", []row{{1, 1, 1}})
}

func TestRollbackHidesADataFolderThatWasSetLater(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.flat("t")
	h.ok(h.migrate("t"))
	h.commitAsEngine("t", table.NewSetPropertiesUpdate(ice.Properties{"write.data.path": "file:" + h.path("t", "compacted")}))
	h.check(h.Store.Create(t.Context(), "file:"+h.path("t", "compacted", "0.parquet"), []byte(h.files("t")["000000_0"])))
	h.snapshotAsEngine("t", table.OpReplace)
	h.ok(h.rollback("t"))
	h.wantRows("t", flatRows)
}

func TestSyncInEachFormatVersion(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		from string
		to   int
	}{{"1", 1}, {"3", 3}, {"1", 2}, {"2", 3}} {
		t.Run(fmt.Sprint(c.from, " to ", c.to), func(t *testing.T) {
			h := newHarness(t, nil)
			h.flat("t")
			h.insert("t", row{8, "goes"})
			locking := at(1, func() { h.check(os.Remove(h.path("t", "000000_0_copy_2"))) })
			m := icelift.New(h.Metastore, h.Store, &icelift.Options{Progress: func(e icelift.Event) { locking(e.Stage == "locking") }})
			h.ok(m.Migrate(t.Context(), icelift.MigrateRequest{Table: "t", Properties: map[string]string{"format-version": c.from}}))
			h.wantRows("t", flatRows)
			h.commitAsEngine("t", table.NewUpgradeFormatVersionUpdate(c.to))
			h.insert("t_backup_", row{4, "late"})
			h.ok(h.sync("t"))
			h.check(os.Remove(h.path("t", "000000_0")))
			h.ok(h.sync("t"))
			h.ok(h.finalize("t"))
			h.wantRows("t", flatRows[2:], row{4, "late"})
		})
	}
}

func TestFinalizeKeepsFilesThatAnEngineBroughtBack(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.text("t", "1,a\n")
	first := h.ok(h.migrateRewriting("t")).SnapshotID
	h.check(os.WriteFile(h.path("t", "000000_0"), []byte("2,wrong\n"), 0o644))
	h.ok(h.Sync(t.Context(), icelift.SyncRequest{Table: "t", Allow: []finding.Code{finding.MissingFiles}}))
	h.commitAsEngine("t", table.NewSetSnapshotRefUpdate(table.MainBranch, first, table.BranchRef, 0, 0, 0))
	// Any append will do.
	h.check(h.CreateTable(t.Context(), migratetest.Table{Name: "more", Columns: "id int, data string"}))
	h.insert("more", row{3, "c"})
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "file:" + h.path("more"), Table: "t"}))
	h.check(h.Metastore.DropTable(t.Context(), inDefault("more"), nil))
	want := []row{{1, "a"}, {3, "c"}}
	h.wantRows("t", want)
	h.ok(h.finalize("t", finding.LateFiles))
	h.wantRows("t", want)
}

func TestSyncAfterAnEngineUndidTheLastOne(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	first := h.ok(h.migrate("t")).SnapshotID
	h.check(h.Metastore.DropPartition(t.Context(), inDefault("t_backup_"), []string{"2"}, nil))
	h.ok(h.sync("t"))
	h.commitAsEngine("t", table.NewSetSnapshotRefUpdate(table.MainBranch, first, table.BranchRef, 0, 0, 0))
	back := &metastore.Partition{Values: []string{"2"}}
	back.Storage.Location = "file:" + h.path("t", "day=2")
	h.check(h.Metastore.AddPartitions(t.Context(), inDefault("t_backup_"), []*metastore.Partition{back}))
	h.refused(finding.ForeignCommit, func() (*icelift.Result, error) { return h.sync("t") })
	h.wantRows("t", dailyRows)
}

func TestRollbackKeepsRewrittenFilesWhoseOriginalsAreGone(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	want := h.mixed()
	h.ok(h.migrateRewriting("t"))
	h.check(os.RemoveAll(h.path("t", "day=1")))
	h.wantRows("t", want)
	h.refused(finding.MissingFiles, on(h.rollback, "t"))
	kept := h.ok(h.rollback("t", finding.MissingFiles)).KeptAside
	if len(h.files(strings.TrimPrefix(localPath(kept), h.path())+"/data")) != 1 {
		t.Errorf("the rewritten file is not in %q", kept)
	}
}

func TestAbortKeepsAShadowThatIsTheOnlyCopy(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.shadow(icelift.ShadowRequest{}))
	h.check(h.Metastore.DropTable(t.Context(), inDefault("t"), &metastore.DropOptions{DeleteData: true}))
	h.refused(finding.MissingFiles, on(h.abort, "s"))
	h.ok(h.finalize("s"))
	h.wantRows("s", dailyRows)
}

func TestADryCutoverAgreesWithTheRunWhileTheSourceIsAhead(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*harness){
		"file removed": func(h *harness) { h.check(os.Remove(h.path("t", "day=2", "000000_0"))) },
		"column added": func(h *harness) {
			h.alter("t", func(e *metastore.Table) {
				e.Storage.Columns = append(e.Storage.Columns, metastore.Column{Name: "more", Type: "int"})
			})
		},
	} {
		for _, kind := range []string{"snapshot", "shadow"} {
			t.Run(kind+" "+name, func(t *testing.T) {
				h := newHarness(t, nil)
				if h.daily("t"); kind == "shadow" {
					h.ok(h.shadow(icelift.ShadowRequest{}))
				} else {
					h.ok(h.snapshot("t", "s"))
				}
				change(h)
				_, dry := h.Cutover(t.Context(), icelift.CutoverRequest{Table: "s", DryRun: true})
				h.ok(h.cutover("s"))
				h.check(dry)
			})
		}
	}
}

func TestAShadowsBookkeepingGrowsLinearly(t *testing.T) {
	t.Parallel()
	ledgerBytes := func(files int) (total int64) {
		h := newHarness(t, nil)
		h.text("t", slices.Repeat([]string{"1,a\n"}, files)...)
		var mu sync.Mutex
		store := storagetest.Intercept(h.Store, func(op storagetest.Op) storagetest.Fault {
			if op.Kind == storagetest.OpDelete && strings.HasSuffix(op.URI, ".bin") {
				if info, err := os.Stat(localPath(op.URI)); err == nil {
					mu.Lock()
					defer mu.Unlock()
					total += info.Size()
				}
			}
			return storagetest.Fault{}
		})
		h.ok(icelift.New(h.Metastore, store, nil).Shadow(t.Context(), icelift.ShadowRequest{Source: "t", Table: "s", BatchBytes: 1}))
		return total
	}
	if small, large := ledgerBytes(40), ledgerBytes(160); large > 8*small {
		t.Errorf("40 batches write %d bytes of ledgers, and 160 write %d", small, large)
	}
}

func TestAddFilesKeepsItsSourceFromTrinosCommands(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.target("ice", "id int, data string", "")
	for name, folder := range map[string]string{"swept": "data/hive", "beside": "hive"} {
		h.Given(t, migratetest.Table{Name: name, Columns: "id int, data string", Location: "file:" + h.path("ice", folder), Rows: flatRows})
	}
	h.refused(finding.OverlappingLocation, h.addFiles(icelift.AddFilesRequest{Source: "swept", Table: "ice"}))
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "beside", Table: "ice"}))
	if h.metadata("ice").Properties()["write.metadata.path"] == "" {
		t.Error("Trino's DROP TABLE would delete the source")
	}
}
