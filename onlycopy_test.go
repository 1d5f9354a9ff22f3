package icelift_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/scan/finding"
)

func TestSyncKeepsRewrittenRowsWhoseOriginalsWereClearedAway(t *testing.T) {
	t.Parallel()
	for name, switchOver := range map[string]func(*harness){
		"migrated": func(h *harness) { h.ok(h.migrateRewriting("t")) },
		"cut over": func(h *harness) { h.ok(h.shadow(icelift.ShadowRequest{})); h.ok(h.cutover("s")) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, nil)
			want := h.mixed()
			switchOver(h)
			h.check(os.RemoveAll(h.path("t", "day=1")))
			h.refused(finding.LateFiles, on(h.finalize, "t"))
			_, _ = h.sync("t")
			h.wantRows("t", want)
			h.refused(finding.MissingFiles, func() (*icelift.Result, error) { return h.sync("t") })
			h.ok(h.Sync(t.Context(), icelift.SyncRequest{Table: "t", Allow: []finding.Code{finding.MissingFiles}}))
			h.wantRows("t", want[2:])
		})
	}
}

// An overwrite leaves the same listing, down to the new file's name.
func TestSyncKeepsRewrittenRowsWhenAClearedPartitionIsAppendedTo(t *testing.T) {
	t.Parallel()
	for name, switchOver := range map[string]func(*harness){
		"migrated": func(h *harness) { h.ok(h.migrateRewriting("t")) },
		"cut over": func(h *harness) { h.ok(h.shadow(icelift.ShadowRequest{})); h.ok(h.cutover("s")) },
	} {
		for _, files := range []int{1, 2} {
			t.Run(fmt.Sprint(name, files), func(t *testing.T) {
				h := newHarness(t, nil)
				want := h.mixed()
				switchOver(h)
				h.check(os.RemoveAll(h.path("t", "day=1")))
				late := []row{{8, "late", 1}, {9, "later", 1}}[:files]
				for _, r := range late {
					h.insert("t_backup_", r)
				}
				_, _ = h.sync("t")
				h.wantRows("t", want)
				h.refused(finding.MissingFiles, func() (*icelift.Result, error) { return h.sync("t") })
				h.ok(h.Sync(t.Context(), icelift.SyncRequest{Table: "t", Allow: []finding.Code{finding.MissingFiles}}))
				h.wantRows("t", want[2:], late...)
			})
		}
	}
}

func TestSyncAdoptsALateAppendBesideRewrittenFiles(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	want := h.mixed()
	h.ok(h.migrateRewriting("t"))
	h.insert("t_backup_", row{9, "late", 1})
	h.check(h.Overwrite(t.Context(), "t_backup_", row{8, "in place", 2}))
	h.ok(h.sync("t"))
	h.wantRows("t", want[:2], want[3], row{9, "late", 1}, row{8, "in place", 2})
}

func TestSyncDoesNotTakeALateAppendForAnOverwrite(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	want := h.mixed()
	h.ok(h.migrateRewriting("t"))
	h.insert("t_backup_", row{9, "late", 1})
	h.check(os.Remove(h.path("t", "day=1", "000000_0")))
	_, _ = h.sync("t")
	h.wantRows("t", want)
	h.refused(finding.MissingFiles, func() (*icelift.Result, error) { return h.sync("t") })
}

func TestRowsThatARollbackKeptOutliveSyncAndAbort(t *testing.T) {
	t.Parallel()
	h := newHarness(t, nil)
	h.daily("t")
	h.ok(h.shadow(icelift.ShadowRequest{}))
	h.ok(h.cutover("s"))
	h.check(os.RemoveAll(h.path("t", "day=1")))
	h.ok(h.rollback("t", finding.MissingFiles))
	h.refused(finding.MissingFiles, on(h.abort, "s"))
	h.refused(finding.MissingFiles, func() (*icelift.Result, error) { return h.sync("s") })
	h.wantRows("s", dailyRows)

	h.check(h.Metastore.DropTable(t.Context(), inDefault("t"), nil))
	h.ok(h.finalize("s"))
	h.wantRows("s", dailyRows)
}

func TestRollbackKeepsRewrittenRowsWhoseOriginalsNamesWereReused(t *testing.T) {
	t.Parallel()
	reuse := func(h *harness) {
		h.check(os.RemoveAll(h.path("t", "day=1")))
		h.insert("t_backup_", row{8, "late", 1})
		h.insert("t_backup_", row{9, "later", 1})
		h.refused(finding.MissingFiles, on(h.rollback, "t"))
	}
	h := newHarness(t, nil)
	h.mixed()
	h.ok(h.migrateRewriting("t"))
	reuse(h)
	if h.ok(h.rollback("t", finding.MissingFiles)).KeptAside == "" {
		t.Error("the rewritten files were not kept")
	}

	h = newHarness(t, nil)
	want := h.mixed()
	h.ok(h.shadow(icelift.ShadowRequest{}))
	h.ok(h.cutover("s"))
	reuse(h)
	h.ok(h.rollback("t", finding.MissingFiles))
	h.refused(finding.MissingFiles, on(h.abort, "s"))
	h.refused(finding.MissingFiles, func() (*icelift.Result, error) { return h.sync("s") })
	h.wantRows("s", want)
}
