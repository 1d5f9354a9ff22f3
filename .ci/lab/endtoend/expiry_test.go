//go:build lab

package endtoend_test

import (
	"fmt"
	"testing"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/scan/finding"
)

// syncedTwice cuts t over to a table whose last sync has added all files again, and returns
// the statement that sets it back to before that. between runs before that sync.
func (w *world) syncedTwice(between ...string) (setBack string) {
	w.t.Helper()
	w.quick("t", daily, "")
	first := w.snapshot("t", "trial", nil)
	for _, statement := range between {
		w.spark(statement)
	}
	w.age(w.location("t"))
	w.same("files that were added again", int64(4), w.ok(w.sync("trial")).Added.Files)
	w.ok(w.cutover("trial"))
	return fmt.Sprintf("CALL ice.system.rollback_to_snapshot('@t', %d)", first.SnapshotID)
}

func (w *world) wantRowsAfterExpiry() {
	w.t.Helper()
	w.attempt(on("t", trinoExpires))
	w.same("Trino's rows", rows(smallRows), w.trino("SELECT * FROM iceberg.@t"))
}

func TestLabExpiryAfterASyncWasUndone(t *testing.T) {
	w := newWorld(t)
	w.spark(w.syncedTwice())
	_, err := w.Finalize(t.Context(), icelift.FinalizeRequest{Table: w.name("t"), Allow: []finding.Code{finding.LateFiles}})
	w.check(err)
	w.wantRowsAfterExpiry()
}

func TestLabExpiryAfterUpkeepBetweenSyncs(t *testing.T) {
	w := newWorld(t)
	setBack := w.syncedTwice("ALTER TABLE ice.@trial SET TBLPROPERTIES ('commit.manifest.target-size-bytes' = '2000')", "CALL ice.system.rewrite_manifests('@trial')")
	w.ok(w.finalize("t"))
	w.sparkRefuses(setBack, "unknown snapshot")
	w.wantRowsAfterExpiry()
}

func TestLabExpiryAfterATagBetweenSyncs(t *testing.T) {
	w := newWorld(t)
	setBack := w.syncedTwice("ALTER TABLE ice.@trial CREATE TAG early")
	_, err := w.finalize("t")
	w.wantError(err, finding.ReusedPaths)
	w.spark("ALTER TABLE ice.@t DROP TAG early")
	w.ok(w.finalize("t"))
	w.sparkRefuses(setBack, "unknown snapshot")
	w.wantRowsAfterExpiry()
}

func TestLabAddFilesKnowsCompactedFilesThatATagHasKept(t *testing.T) {
	w := newWorld(t)
	w.quick("source", daily, "")
	folder := w.location("source")
	w.check(w.hms.DropTable(t.Context(), w.entryName("source"), nil))
	w.spark(createTarget)
	w.ok(w.addFiles(folder, nil))
	w.spark("INSERT INTO @target VALUES (10, 1)", "ALTER TABLE ice.@target CREATE TAG audit", compaction("target"), "INSERT INTO @target VALUES (11, 1)")
	w.attempt(on("target", trinoExpires))
	request := icelift.AddFilesRequest{Source: folder, Table: w.name("target"), SkipDuplicates: true}
	_, err := w.AddFiles(t.Context(), request)
	w.wantError(err, finding.ReplacedFiles)
	request.Allow = []finding.Code{finding.ReplacedFiles}
	w.same("duplicates", int64(4), w.ok(w.AddFiles(t.Context(), request)).Duplicates)
	w.wantTarget(smallRows + ", 10 1, 11 1")
}

func TestLabFinalizeListsTheOriginalsOfACompactionThatItForgets(t *testing.T) {
	w := newWorld(t)
	w.quick("t", daily, "")
	location := w.location("t")
	w.migrate("t", nil)
	w.spark("CALL ice.system.rewrite_data_files(table => '@t', where => 'day = 1', options => map('rewrite-all', 'true'))")
	w.age(location + "/day=2")
	w.ok(w.sync("t"))
	superseded := w.ok(w.finalize("t")).Superseded
	if superseded == nil {
		t.Fatal("no file is superseded")
	}
	w.same("superseded files", []string{location + "/day=1/000000_0", location + "/day=1/000000_0_copy_1"}, superseded.Files)
	w.wantRowsAfterExpiry()
	again := w.ok(w.AddFiles(t.Context(), icelift.AddFilesRequest{Source: location, Table: w.name("t"), SkipDuplicates: true}))
	w.same("duplicates", int64(4), again.Duplicates)
	w.ok(w.Finalize(t.Context(), icelift.FinalizeRequest{Table: w.name("t"), DeleteSuperseded: true}))
	w.same("originals that are left", 0, len(w.dataFiles(location+"/day=1")))
	w.wantRows("t", rows(smallRows))
}

// It pins down what docs/safety.md says, on a table that icelift has never seen.
func TestLabTrinosExpiryTakesLiveFilesAfterATagIsDropped(t *testing.T) {
	t.Parallel()
	for expiry, left := range map[string]int{trinoExpires: 0, upkeep[1]: 1} {
		t.Run(expiry[:5], func(t *testing.T) {
			w := newWorld(t)
			w.spark(createTarget, "INSERT INTO @target VALUES (1, 1), (2, 2)", "ALTER TABLE ice.@target CREATE TAG early",
				"DELETE FROM @target WHERE day = 2", "INSERT INTO @target VALUES (3, 3)")
			w.attempt(on("target", trinoExpires))
			w.spark("ALTER TABLE ice.@target DROP TAG early")
			w.attempt(on("target", expiry))
			w.same("files that are left of a live one", left, len(w.dataFiles(w.location("target")+"/data/day=1")))
		})
	}
}
