//go:build lab

package endtoend_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/iceberg/migratetest"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
)

// standing is a state of the Hive table T and of an Iceberg table.
type standing struct {
	name string
	// iceberg is T or S, and hive where the Hive entry is, if it still exists.
	iceberg, hive string
	reach         func(w *world, t, s string)
}

func rewriting(w *world, t, _ string) {
	w.alter(t, func(e *metastore.Table) { e.Storage.Columns[0].Type = "string" })
	w.ok(w.Migrate(w.t.Context(), icelift.MigrateRequest{Table: w.name(t), RewriteIncompatible: true}))
}

func shadowing(w *world, t, s string) {
	w.ok(w.Shadow(w.t.Context(), icelift.ShadowRequest{Source: w.name(t), Table: w.name(s)}))
}

func addingFiles(location func(w *world, t string) string) func(*world, string, string) {
	return func(w *world, t, s string) {
		w.spark(fmt.Sprintf("CREATE TABLE ice.@%s (id INT, day INT) USING iceberg PARTITIONED BY (day) LOCATION '%s'", s, location(w, t)))
		w.ok(w.AddFiles(w.t.Context(), icelift.AddFilesRequest{Source: w.name(t), Table: w.name(s)}))
	}
}

var standings = []standing{
	{"rewritten", "T", "T_backup_", rewriting},
	{"added-from-within", "S", "T", addingFiles(func(w *world, t string) string { return strings.TrimSuffix(w.location(t), "/hive") })},
	{"migrated", "T", "T_backup_", func(w *world, t, _ string) { w.migrate(t, nil) }},
	{"snapshot", "S", "T", func(w *world, t, s string) { w.snapshot(t, s, nil) }},
	{"shadow", "S", "T", shadowing},
	{"cut-over", "T", "T_backup_", func(w *world, t, s string) { w.snapshot(t, s, nil); w.ok(w.cutover(s)) }},
	{"cut-over-shadow", "T", "T_backup_", func(w *world, t, s string) { shadowing(w, t, s); w.ok(w.cutover(s)) }},
	{"added", "S", "T", addingFiles(func(w *world, _ string) string { return "file:" + w.lab.LocalFolder(w.t) })},
	{"finalized", "T", "", func(w *world, t, s string) { rewriting(w, t, s); w.ok(w.finalize(t)) }},
}

// age makes the files of a local folder old enough for orphan removal.
func (w *world) age(location string) {
	w.check(filepath.WalkDir(strings.TrimPrefix(location, "file:"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		long := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
		return os.Chtimes(path, long, long)
	}))
}

// attempt runs a statement that the engine may refuse, but only for a reason that protects files.
func (w *world) attempt(line string) (done bool) {
	w.t.Helper()
	engine, statement, _ := strings.Cut(w.expand([]string{line})[0], ": ")
	var err error
	if engine == "spark" {
		_, err = w.lab.TrySpark(w.t, statement)
	} else {
		trino := w.lab.WithTrino("iceberg.expire_snapshots_min_retention", "0s").WithTrino("iceberg.remove_orphan_files_min_retention", "0s")
		_, err = trino.TryTrino(w.t, statement)
	}
	message, _, _ := strings.Cut(fmt.Sprint(err), "\n")
	w.t.Logf("%s: %.200s", line, message)
	for _, reason := range []string{"<nil>", "GC is disabled", "cannot be dropped from Trino", "Cannot query Iceberg table", "Not an Iceberg table", "VIEW_NOT_FOUND"} {
		if strings.Contains(fmt.Sprint(err), reason) {
			return err == nil
		}
	}
	w.t.Errorf("%s: %v", line, err)
	return false
}

// In these, X is the table.
var (
	trinoExpires = "trino: ALTER TABLE iceberg.@X EXECUTE expire_snapshots(retention_threshold => '0s')"

	upkeep = []string{
		"spark: " + compaction("X"),
		"spark: CALL ice.system.expire_snapshots(table => '@X', older_than => TIMESTAMP '2100-01-01 00:00:00')",
		"spark: CALL ice.system.remove_orphan_files(table => '@X')",
		trinoExpires,
		"trino: ALTER TABLE iceberg.@X EXECUTE remove_orphan_files(retention_threshold => '0s')",
	}
	drops = []string{"trino: DROP TABLE iceberg.@X", "spark: DROP TABLE @X PURGE", "spark: DROP TABLE ice.@X PURGE", "spark: DROP TABLE @X", "trino: DROP TABLE hive.@X"}
)

// stand makes a fresh pair of tables in the state, and returns a check of the source's files.
func (s standing) stand(w *world, i int) (named func(string) string, wantIntact func()) {
	t := fmt.Sprint("t", i)
	names := strings.NewReplacer("T", t, "S", fmt.Sprint("s", i))
	location := "file:" + w.lab.LocalFolder(w.t) + "/hive"
	w.quick(t, daily, location)
	w.age(location)
	files := w.dataFiles(location)
	s.reach(w, t, names.Replace("S"))
	return names.Replace, func() { w.t.Helper(); w.wantFiles(files, location) }
}

func on(table, line string) string { return strings.ReplaceAll(line, "@X", "@"+table) }

func TestLabEnginesUpkeepInEachState(t *testing.T) {
	t.Parallel()
	for _, s := range standings[:share(1, len(standings))] {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t)
			named, wantIntact := s.stand(w, 0)
			iceberg := named(s.iceberg)
			for _, line := range upkeep {
				if strings.Contains(line, "system.remove_orphan_files") {
					w.age(w.location(iceberg))
				}
				if done := w.attempt(on(iceberg, line)); !done && s.hive == "" {
					t.Errorf("a finalized table refuses %s", line)
				}
				if s.hive != "" {
					wantIntact()
				}
				w.wantQuickly(iceberg, rows(smallRows))
			}
			switch {
			case s.hive == "T_backup_":
				w.ok(w.Verify(t.Context(), icelift.VerifyRequest{Table: w.name(iceberg), Depth: icelift.DepthRows})) // it needs the journal
				w.ok(w.rollback(iceberg))
				wantIntact()
			case s.name == "snapshot" || s.name == "shadow":
				w.insert(named("T"), migratetest.Row{5, 9})
				w.ok(w.sync(iceberg))
				w.wantQuickly(iceberg, rows(smallRows+", 5 9"))
			}
		})
	}
}

func TestLabEnginesDropInEachState(t *testing.T) {
	t.Parallel()
	for _, s := range standings[:share(2, len(standings)-1)] { // TestLabDropAfterFinalize has the last
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t)
			trials := 0
			named, wantIntact := s.stand(w, trials)
			for _, line := range drops[:share(2, len(drops))] {
				dropped := w.attempt(on(named(s.iceberg), line))
				if wantIntact(); !dropped {
					continue
				}
				if s.hive == "T_backup_" {
					w.ok(w.Rollback(t.Context(), icelift.RollbackRequest{Table: w.name(named("T")), Allow: []finding.Code{finding.IcebergChanges}}))
					wantIntact()
				}
				if s.name != "rewritten" { // whose files only Hive's own reader converts
					w.wantQuickly(named("T"), rows(smallRows))
				}
				trials++
				named, wantIntact = s.stand(w, trials)
			}
			if s.hive != "T_backup_" {
				return
			}
			for _, line := range []string{drops[4], drops[1], drops[0], drops[2]}[:share(1, 4)] {
				dropped := w.attempt(on(named(s.hive), line))
				wantIntact()
				if w.wantQuickly(named("T"), rows(smallRows)); dropped {
					trials++
					named, wantIntact = s.stand(w, trials)
				}
			}
		})
	}
}

// It pins down what docs/safety.md says: the rows stay, and Rollback knows that it cannot bring them back.
func TestLabTrinosOrphanRemovalTakesOriginalsInTheDataFolder(t *testing.T) {
	w := newWorld(t)
	w.quick("t", flat, "")
	w.quick("inner", flat, w.location("t")+"/data")
	w.check(w.hms.DropTable(t.Context(), w.entryName("inner"), nil))
	folder := w.location("t") + "/data"
	w.age(folder)
	rewriting(w, "t", "")
	w.attempt(on("t", upkeep[4]))
	w.same("originals that are left", 0, len(w.dataFiles(folder)))
	w.wantQuickly("t", rows(smallRows+","+smallRows))
	_, err := w.rollback("t")
	w.wantError(err, finding.MissingFiles)
}
