package icelift_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/metastore"
)

// holder returns a warehouse in which the Iceberg table of that name can be read, or nil.
func (s *scene) holder(name string) *harness {
	h := s.warehouses()[len(s.warehouses())-1]
	if s.other != nil && s.other.held()[name] != "" {
		h = newHarness(s.t, nil)
		entry := &metastore.Table{Database: "default", Name: name, Type: metastore.ExternalTable}
		entry.Parameters = map[string]string{"table_type": "ICEBERG", "metadata_location": s.other.held()[name]}
		s.check(h.Metastore.CreateTable(s.t.Context(), entry, nil))
	}
	if !h.isIceberg(name) {
		return nil
	}
	return h
}

func (s *scene) wantShown(name string) {
	s.t.Helper()
	if s.isIceberg(name) && s.reads != nil {
		s.reads(name)
	} else if s.isIceberg(name) || s.reads == nil && s.entry(name).Parameters["retyped"] == "" {
		s.wantRows(name, s.want) // the kit's Hive reader takes no log, and converts no types
	}
}

func (s *scene) wantIceberg(name string) {
	s.t.Helper()
	h := s.holder(name)
	if h == nil {
		s.t.Fatalf("there is no Iceberg table %s", name)
	}
	if s.reads != nil {
		s.reads(name)
	} else {
		h.wantRows(name, s.want)
	}
}

func (s *scene) wantTables(names ...string) {
	s.t.Helper()
	if got, err := s.Metastore.Tables(s.t.Context(), "default"); err != nil || !slices.Equal(got, names) {
		s.t.Fatalf("the metastore has %v, want %v (%v)", got, names, err)
	}
}

// wantHive wants "t" to be as it was, with nothing of ours under its location.
func wantHive(s *scene) {
	s.t.Helper()
	if e := s.entry("t"); e == nil || e.Type != metastore.ManagedTable || e.Parameters["icelift.switch"] != "" || s.entry("t_backup_") != nil || s.holder("t") != nil {
		s.t.Fatalf("the entry is %+v", e)
	}
	s.wantShown("t")
	if files := s.files("t"); len(files) != len(s.source) && !s.untidy {
		s.t.Errorf("left behind: %v", slices.Collect(maps.Keys(files)))
	}
}

func wantOnlyHive(s *scene) { wantHive(s); s.wantTables("t") }

func wantSwitched(s *scene) {
	s.t.Helper()
	if s.wantIceberg("t"); s.holder("s") != nil {
		s.t.Fatal("the table has two names")
	}
	s.ok(s.rollback("t"))
	wantHive(s)
}

func wantFinalized(s *scene) {
	s.t.Helper()
	if s.wantIceberg("t"); s.entry("t_backup_") != nil || s.holder("t").metadata("t").Properties()["gc.enabled"] != "true" {
		s.t.Error("it is not finalized")
	}
}

func wantSecond(s *scene) { s.wantIceberg("s"); wantHive(s) }

func wantSecondToSync(s *scene) { s.ok(s.sync("s")); wantSecond(s) }

func wantNoSecond(s *scene) {
	s.t.Helper()
	if wantHive(s); s.holder("s") != nil || len(s.files("s")) > 0 && !s.untidy {
		s.t.Errorf("left behind: %v", slices.Collect(maps.Keys(s.files("s"))))
	}
}

// settled makes the table an old one, and notes its rows and files.
func (s *scene) settled(want []row) {
	s.alter("t", func(e *metastore.Table) { e.Parameters["transient_lastDdlTime"] = "1500000000" })
	s.want, s.source, s.partitioned = want, s.files("t"), len(s.entry("t").PartitionKeys) > 0
}

func flatTable(s *scene)  { s.flat("t"); s.settled(flatRows) }
func dailyTable(s *scene) { s.daily("t"); s.settled(dailyRows) }

func mixedTable(s *scene) {
	want := s.mixed()
	s.alter("t", func(e *metastore.Table) { e.Parameters["retyped"] = "data" })
	s.settled(want)
}

// changed adds a file to the flat table, and removes one.
func changed(s *scene) {
	s.insert("t", row{4, "late"})
	s.check(os.Remove(s.path("t", "000000_0")))
	s.settled([]row{{3, "c"}, {4, "late"}})
}

func inSecondMetastore(s *scene) {
	s.second = newHarness(s.t, nil)
	s.options.TargetMetastore = s.second.Metastore
	s.Migrator = icelift.New(s.Metastore, s.Store, &s.options)
}

func inRESTCatalog(s *scene) { s.inOtherCatalog(false, 1) }

// inGlue shows each fault to icelift, and inRetryingGlue to the SDK, as by default.
func inGlue(s *scene)         { s.inOtherCatalog(true, 1) }
func inRetryingGlue(s *scene) { s.inOtherCatalog(true, 3) }

func (s *scene) inOtherCatalog(isGlue bool, attempts int) {
	s.other = newOtherCatalog(s.harness, isGlue)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, s.other) }))
	s.t.Cleanup(server.Close)
	s.options.Catalog = s.other.connect(server, attempts)
	s.Migrator = icelift.New(s.Metastore, s.Store, &s.options)
}

func steps(all ...func(*scene)) func(*scene) {
	return func(s *scene) {
		for _, step := range all {
			step(s)
		}
	}
}

func after(do operation) func(*scene) {
	return func(s *scene) { s.check(do(s.t.Context(), s, s.Migrator)) }
}

// asking makes an operation of a Migrator's method and its request.
func asking[R any](method func(*icelift.Migrator, context.Context, R) (*icelift.Result, error), request R) operation {
	return func(ctx context.Context, _ *scene, m *icelift.Migrator) error {
		_, err := method(m, ctx, request)
		return err
	}
}

func both(first, second operation) operation {
	return func(ctx context.Context, s *scene, m *icelift.Migrator) error {
		if err := first(ctx, s, m); err != nil {
			return err
		}
		return second(ctx, s, m)
	}
}

var (
	doMigrate        = asking((*icelift.Migrator).Migrate, icelift.MigrateRequest{Table: "t"})
	doRewrite        = asking((*icelift.Migrator).Migrate, icelift.MigrateRequest{Table: "t", RewriteIncompatible: true})
	doRollback       = asking((*icelift.Migrator).Rollback, icelift.RollbackRequest{Table: "t"})
	doFinalize       = asking((*icelift.Migrator).Finalize, icelift.FinalizeRequest{Table: "t"})
	doShadow         = asking((*icelift.Migrator).Shadow, icelift.ShadowRequest{Source: "t", Table: "s", BatchBytes: 1})
	doSync           = asking((*icelift.Migrator).Sync, icelift.SyncRequest{Table: "s"})
	doCutover        = asking((*icelift.Migrator).Cutover, icelift.CutoverRequest{Table: "s"})
	doRollbackAndAll = both(doRollback, asking((*icelift.Migrator).Abort, icelift.AbortRequest{Table: "t"}))
)

func doSnapshot(ctx context.Context, s *scene, m *icelift.Migrator) error {
	_, err := m.Snapshot(ctx, icelift.SnapshotRequest{Source: "t", Table: "s", Location: "file:" + s.path("s")})
	return err
}

func doAbort(ctx context.Context, s *scene, m *icelift.Migrator) error {
	_, err := m.Abort(ctx, icelift.AbortRequest{Table: "s", Location: "file:" + s.path("s")})
	return err
}

func faultCases() map[string]faultCase {
	migrate := func(do operation, prepare ...func(*scene)) faultCase {
		return faultCase{prepare: steps(prepare...), do: do, done: wantSwitched, undo: doRollbackAndAll, undone: wantOnlyHive}
	}
	rollback := func(prepare ...func(*scene)) faultCase {
		return faultCase{prepare: steps(prepare...), do: doRollback, done: wantOnlyHive}
	}
	finalize := func(do operation, prepare ...func(*scene)) faultCase {
		return faultCase{prepare: steps(prepare...), do: do, done: wantFinalized, undo: doRollbackAndAll, undone: wantOnlyHive}
	}
	second := func(do operation, prepare ...func(*scene)) faultCase {
		return faultCase{prepare: steps(prepare...), do: do, done: wantSecond, undo: doAbort, undone: wantNoSecond}
	}
	cutover := func(prepare ...func(*scene)) faultCase {
		return faultCase{prepare: steps(prepare...), do: doCutover, done: wantSwitched, undo: doRollback, undone: wantSecondToSync}
	}
	deleting := finalize(asking((*icelift.Migrator).Finalize, icelift.FinalizeRequest{Table: "t", DeleteSuperseded: true}), mixedTable, after(doRewrite))
	deleting.deletes, deleting.done = true, func(s *scene) {
		if wantFinalized(s); len(s.files("t/day=1")) > 0 {
			s.t.Error("the superseded files are still there")
		}
	}
	metadata := func(s *scene) string {
		for path := range s.files("s/metadata") {
			return "file:" + s.path("s/metadata", path)
		}
		return ""
	}
	addFiles := func(rewrite bool, table func(*scene)) faultCase {
		return faultCase{
			prepare: steps(table, func(s *scene) { s.target("ice", "id int, data string", "day int") }),
			do:      asking((*icelift.Migrator).AddFiles, icelift.AddFilesRequest{Source: "t", Table: "ice", SkipDuplicates: true, RewriteIncompatible: rewrite}),
			done:    func(s *scene) { s.wantIceberg("ice"); wantHive(s) },
		}
	}
	register := func(prepare ...func(*scene)) faultCase {
		return faultCase{
			prepare: steps(steps(prepare...), after(doSnapshot), func(s *scene) {
				if s.other != nil {
					s.other.hold("s", "")
				} else {
					s.check(s.Metastore.DropTable(s.t.Context(), inDefault("s"), nil))
				}
			}),
			do: func(ctx context.Context, s *scene, m *icelift.Migrator) error {
				_, err := m.Register(ctx, icelift.RegisterRequest{Table: "s", MetadataLocation: metadata(s)})
				return err
			},
			done: wantSecond, undo: doAbort, undone: func(s *scene) { s.untidy = true; wantNoSecond(s) },
		}
	}
	return map[string]faultCase{
		"migrate":                     migrate(doMigrate, flatTable),
		"migrate partitions":          migrate(doMigrate, dailyTable),
		"migrate with rewrites":       migrate(doRewrite, mixedTable),
		"migrate to REST":             migrate(doMigrate, flatTable, inRESTCatalog),
		"migrate to a metastore":      migrate(doMigrate, dailyTable, inSecondMetastore),
		"resume a migration":          migrate(doMigrate, flatTable, diedInTheGap),
		"migrate and drop the backup": finalize(asking((*icelift.Migrator).Migrate, icelift.MigrateRequest{Table: "t", RewriteIncompatible: true, DropBackup: true}), mixedTable),

		"rollback":              rollback(flatTable, after(doMigrate)),
		"rollback of rewrites":  rollback(mixedTable, after(doRewrite)),
		"rollback from REST":    rollback(flatTable, inRESTCatalog, after(doMigrate)),
		"rollback of a cutover": {prepare: steps(dailyTable, after(doSnapshot), after(doCutover)), do: doRollback, done: wantSecondToSync},
		"rollback in the gap":   {prepare: steps(flatTable, diedInTheGap), do: doRollback, done: wantOnlyHive, undo: doMigrate, undone: wantSwitched},

		"finalize":            finalize(doFinalize, flatTable, after(doMigrate)),
		"finalize in REST":    finalize(doFinalize, dailyTable, inRESTCatalog, after(doMigrate)),
		"finalize and delete": deleting,

		"snapshot":         second(doSnapshot, flatTable),
		"shadow":           second(doShadow, flatTable),
		"sync":             second(doSync, flatTable, after(doSnapshot), changed),
		"sync of a shadow": second(doSync, flatTable, after(doShadow), changed),
		"sync in REST":     second(doSync, flatTable, inRESTCatalog, after(doSnapshot), changed),

		"cutover":                cutover(flatTable, after(doSnapshot), changed),
		"cutover in REST":        cutover(flatTable, inRESTCatalog, after(doSnapshot)),
		"cutover in a metastore": cutover(flatTable, inSecondMetastore, after(doSnapshot)),
		"cutover of a shadow":    cutover(dailyTable, after(doShadow)),

		"migrate Delta":  migrate(doMigrate, deltaAt(4)),
		"snapshot Delta": second(doSnapshot, deltaAt(4)),
		"sync Delta":     second(doSync, deltaAt(2), after(doSnapshot), deltaAt(5)),

		"batch": {
			prepare: steps(flatTable, func(s *scene) { s.daily("u") }), do: doBatch(icelift.MigrateRequest{}),
			done:   func(s *scene) { s.wantRows("u", dailyRows); s.ok(s.finalize("u")); wantSwitched(s) },
			undo:   both(doBatch(icelift.RollbackRequest{}), doBatch(icelift.AbortRequest{})),
			undone: func(s *scene) { s.wantRows("u", dailyRows); s.wantTables("t", "u"); wantHive(s) },
		},

		"upgrade by streamed clone": {prepare: steps(deltaAt(4), withUnity, withoutCopier), do: doUpgrade("s"), done: wantCloned},
		"upgrade by clone":          {prepare: steps(deltaAt(4), withUnity), do: doUpgrade("s"), done: wantCloned},
		"upgrade by rewrite":        {prepare: steps(flatTable, withUnity), do: doUpgrade("s"), done: wantUpgraded},
		"upgrade to managed":        {prepare: steps(flatTable, withUnity), do: doUpgrade(""), done: wantUpgraded},
		"upgrade by conversion":     {prepare: steps(flatTable, withUnity), do: doUpgrade("t"), done: wantUpgraded},

		"abort":             {prepare: steps(flatTable, after(doSnapshot)), do: doAbort, done: wantNoSecond},
		"abort of a shadow": {prepare: steps(dailyTable, after(doShadow)), do: doAbort, done: wantNoSecond},

		"add-files":               addFiles(false, dailyTable),
		"add-files with rewrites": addFiles(true, mixedTable),
		"register":                register(flatTable),

		"migrate to Glue":              migrate(doMigrate, flatTable, inGlue),
		"migrate to Glue with retries": migrate(doMigrate, dailyTable, inRetryingGlue),
		"rollback from Glue":           rollback(flatTable, inGlue, after(doMigrate)),
		"finalize in Glue":             finalize(doFinalize, dailyTable, inGlue, after(doMigrate)),
		"shadow in Glue":               second(doShadow, flatTable, inGlue),
		"sync in Glue":                 second(doSync, flatTable, inGlue, after(doSnapshot), changed),
		"sync in Glue with retries":    second(doSync, flatTable, inRetryingGlue, after(doSnapshot), changed),
		"cutover in Glue":              cutover(flatTable, inGlue, after(doSnapshot), changed),
		"abort in Glue":                {prepare: steps(flatTable, inGlue, after(doSnapshot)), do: doAbort, done: wantNoSecond},
		"add-files in Glue":            addFiles(false, steps(dailyTable, inGlue)),
		"register in Glue":             register(flatTable, inGlue),

		"shadow on a cluster":  withoutStaging(second(doShadow, twoDays, withCluster)),
		"sync on a cluster":    withoutStaging(second(doSync, twoDays, withCluster, after(doShadow), oneDayChanged)),
		"cutover on a cluster": withoutStaging(cutover(twoDays, withCluster, after(doShadow), oneDayChanged)),
		"abort on a cluster":   withoutStaging(faultCase{prepare: steps(twoDays, withCluster, diedInABatch), do: doAbort, done: wantNoSecond}),

		"upgrade by SQL":               {prepare: steps(flatTable, withDatabricks), do: doUpgradeBySQL(false), done: wantMadeBySQL("new")},
		"upgrade by SQL of Delta":      {prepare: steps(deltaAt(4), withDatabricks), do: doUpgradeBySQL(false), done: wantMadeBySQL("what happened")},
		"upgrade by SQL that replaces": {prepare: steps(flatTable, withDatabricks, nameTaken), do: doUpgradeBySQL(true), done: wantMadeBySQL("new")},
	}
}

// diedInTheGap leaves the name free, and the metadata file written.
func diedInTheGap(s *scene) {
	dead := false
	err := s.run(s.t.Context(), 0, func(c call) effect {
		s.mu.Lock()
		defer s.mu.Unlock()
		if dead = dead || strings.HasPrefix(c.name, "create_table"); dead {
			return unsent
		}
		return passes
	}, doMigrate)
	if s.expireLocks(); !errors.Is(err, icelift.ErrOutcomeUnknown) {
		s.t.Fatalf("got %v", err)
	}
}
