package icelift_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/parquet-go/parquet-go"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/iceberg"
	"github.com/icelift/icelift/iceberg/migratetest"
	"github.com/icelift/icelift/iceberg/upgrade"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/unity"
	"github.com/icelift/icelift/metastore/unity/unitytest"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/storagetest"
)

// upgrader is a harness with a catalog, whose tables lie in the warehouse's folder "uc".
type upgrader struct {
	*harness
	catalog *unity.Client
	request icelift.UpgradeRequest
}

func newUpgrader(t testing.TB, intercept func(http.ResponseWriter, *http.Request, http.Handler)) *upgrader {
	u := &upgrader{harness: newHarness(t, nil)}
	server := unitytest.Start(&unitytest.Options{StorageRoot: "file://" + u.path("uc"), Intercept: intercept})
	t.Cleanup(server.Close)
	u.catalog = server.Client()
	return u
}

// newDeniedUpgrader has a catalog that makes nothing until denied is unset.
func newDeniedUpgrader(t *testing.T) (u *upgrader, denied *atomic.Bool) {
	denied = new(atomic.Bool)
	denied.Store(true)
	return newUpgrader(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if denied.Load() && r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r)
		}
	}), denied
}

func (u *upgrader) to(source, table string) icelift.UpgradeEntry {
	return icelift.UpgradeEntry{OldTableName: source, NewTableName: "main.s." + table, NewLocation: "file:" + u.path("uc", table)}
}

func (u *upgrader) try(entries ...icelift.UpgradeEntry) ([]icelift.TableUpgrade, error) {
	request := u.request
	request.Config.Tables = entries
	result, err := u.Upgrade(u.t.Context(), u.catalog, request)
	return result.Tables, err
}

func (u *upgrader) upgrade(entry icelift.UpgradeEntry) icelift.TableUpgrade {
	u.t.Helper()
	tables, err := u.try(entry)
	u.check(err)
	return tables[0]
}

func (u *upgrader) refuses(code finding.Code, entry icelift.UpgradeEntry) icelift.TableUpgrade {
	u.t.Helper()
	before := u.everything()
	tables, err := u.try(entry)
	if !errors.Is(err, code) || !errors.Is(err, icelift.ErrRefused) {
		u.t.Fatalf("got %v, want a refusal for %s", err, code)
	}
	u.wantUnchanged(before)
	return tables[0]
}

func (u *upgrader) registered(table string) *unity.Table {
	u.t.Helper()
	entry, err := u.catalog.Table(u.t.Context(), unity.Name{Catalog: "main", Schema: "s", Table: table})
	u.check(err)
	return entry
}

func (u *upgrader) log(location string) (*delta.Snapshot, []*delta.File) {
	u.t.Helper()
	log, err := delta.Read(u.t.Context(), u.Store, location, nil)
	u.check(err)
	var files []*delta.File
	for f, err := range log.Files(u.t.Context()) {
		u.check(err)
		files = append(files, f)
	}
	return log, files
}

// deltaTable copies one of the tables that Spark wrote into the warehouse.
func (u *upgrader) deltaTable(name string) {
	u.check(os.CopyFS(u.path(name), os.DirFS(filepath.Join("scan/delta/testdata", name))))
	u.deltaEntry(name, "file:"+u.path(name))
}

func (u *upgrader) deltaEntry(name, location string) {
	u.check(u.Metastore.CreateTable(u.t.Context(), &metastore.Table{
		Database: "default", Name: name, Type: metastore.ExternalTable,
		Parameters: map[string]string{"EXTERNAL": "TRUE", "spark.sql.sources.provider": "delta"},
		Storage: metastore.StorageDescriptor{
			Columns: []metastore.Column{{Name: "col", Type: "array<string>"}}, Location: "file:" + u.path(name+"-__PLACEHOLDER__"),
			SerDe: metastore.SerDe{Parameters: map[string]string{"path": location}},
		},
	}, nil))
}

// contents describes a Delta table by its files' bytes and what its log says of them.
func (u *upgrader) contents(location string) (described []string) {
	u.t.Helper()
	_, files := u.log(location)
	for _, f := range files {
		data, err := os.ReadFile(localPath(f.URI))
		u.check(err)
		values, _ := json.Marshal(f.PartitionValues)
		text := fmt.Sprint(digest(data), string(values), f.Stats)
		if f.DeletionVector != nil {
			deleted, err := f.DeletionVector.Read(u.t.Context(), u.Store, 1000)
			u.check(err)
			text += deleted.String()
		}
		described = append(described, text)
	}
	slices.Sort(described)
	return described
}

// wantDaily reads a Delta table of daily's columns with parquet-go.
func (u *upgrader) wantDaily(location string, want []row) {
	u.t.Helper()
	var got, wanted []string
	_, files := u.log(location)
	for _, f := range files {
		rows, err := parquet.ReadFile[struct {
			ID   int32  `parquet:"id,optional"`
			Data string `parquet:"data,optional"`
		}](localPath(f.URI))
		u.check(err)
		day, _ := f.PartitionValues.Get("day")
		for _, r := range rows {
			got = append(got, fmt.Sprintf("%d %s %s", r.ID, r.Data, day))
		}
	}
	for _, r := range want {
		wanted = append(wanted, strings.ReplaceAll(fmt.Sprintf("%v %v %v", r...), "<nil>", ""))
	}
	if diff := cmp.Diff(wanted, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		u.t.Fatalf("rows (-want +got):\n%s", diff)
	}
}

// wantOnlyTable fails if a folder holds more than a log and its files.
func (u *upgrader) wantOnlyTable(location string) {
	u.t.Helper()
	folder := strings.TrimPrefix(localPath(location), u.path()+"/")
	left := u.files(folder)
	_, files := u.log(location)
	for _, f := range files {
		if delete(left, strings.TrimPrefix(localPath(f.URI), u.path(folder)+"/")); f.DeletionVector != nil {
			delete(left, filepath.Base(f.DeletionVector.URI))
		}
	}
	if names := slices.Collect(maps.Keys(left)); !slices.Equal(names, []string{"_delta_log/00000000000000000000.json"}) {
		u.t.Fatalf("besides its data files, the folder holds %q", names)
	}
}

func fates(t icelift.TableUpgrade) map[upgrade.ItemName]upgrade.Fate {
	all := map[upgrade.ItemName]upgrade.Fate{}
	for _, item := range t.Items {
		if item.Fate != upgrade.Absent {
			all[item.Name] = item.Fate
		}
	}
	return all
}

func reports(t icelift.TableUpgrade, code finding.Code) bool {
	return slices.ContainsFunc(t.Findings, func(f finding.Finding) bool { return f.Code == code })
}

func TestUpgradeClones(t *testing.T) {
	u := newUpgrader(t, nil)
	for _, name := range []string{"events", "mapped", "lists", "plain", "times"} {
		u.deltaTable(name)
		if name == "mapped" { // from here on, the store cannot copy
			u.Migrator = icelift.New(u.Metastore, struct{ storage.Store }{u.Store}, nil)
		}
		entry, source := u.to(name, name), u.files(name)
		before := u.everything()
		u.request.DryRun = true
		rehearsed := u.upgrade(entry)
		u.wantUnchanged(before)
		u.request.DryRun = false
		done := u.upgrade(entry)
		if diff := cmp.Diff(rehearsed, done, cmpopts.IgnoreFields(done, "Duration", "Verification", "ServerSide")); diff != "" {
			t.Errorf("%s (-dry run +run):\n%s", name, diff)
		}
		if diff := cmp.Diff(u.contents("file:"+u.path(name)), u.contents(entry.NewLocation)); diff != "" || !maps.Equal(source, u.files(name)) {
			t.Errorf("%s changed, or (-source +clone):\n%s", name, diff)
		}
		u.wantOnlyTable(entry.NewLocation)
		if len(done.Items) != 13 || len(done.Findings) > 0 || !done.Verification.OK() || (done.ServerSide == done.Written.Files) != (name == "events") {
			t.Errorf("%s: %+v", name, done)
		}
	}
	got := u.registered("events")
	if got.Comment != "what happened" || got.Properties["team"] != "ops" || got.Properties["delta.constraints.positive"] == "" ||
		got.Columns[0].Nullable || got.Columns[0].Comment != "the key" || *got.Columns[1].PartitionIndex != 0 {
		t.Errorf("the entry: %+v", got)
	}
	u.check(u.Metastore.DropTable(t.Context(), inDefault("events"), nil))
	if again := u.upgrade(u.to("events", "events")); !again.AlreadyDone || again.Route != iceberg.ByClone {
		t.Errorf("a second run, without the source: %+v", again)
	}
}

func TestUpgradeKeepsAUserDefinedType(t *testing.T) {
	u := newUpgrader(t, nil)
	commit := delta.NewCommit("CREATE TABLE")
	commit.Metadata.SchemaString = `{"type":"struct","fields":[{"name":"v","nullable":true,"metadata":{},"type":{"type":"udt","class":"org.example.Vector",` +
		`"sqlType":{"type":"array","elementType":"double","containsNull":false}}}]}`
	var text strings.Builder
	u.check(commit.Write(&text, func(func(delta.File) error) error { return nil }))
	u.check(u.Store.Create(t.Context(), delta.FirstCommitURI(u.path("t")), []byte(text.String())))
	u.deltaEntry("t", "file:"+u.path("t"))
	entry := u.to("t", "t")
	entry.TblProperties = map[string]string{delta.MappingProperty: "name"}
	u.refuses(finding.DeltaProperty, entry)
	log, _ := u.log(u.upgrade(u.to("t", "t")).Location)
	if column := u.registered("t").Columns[0]; log.Metadata.SchemaString != commit.Metadata.SchemaString || column.TypeText != "array<double>" {
		t.Errorf("the log has %s, and the entry %+v", log.Metadata.SchemaString, column)
	}
}

func TestUpgradeRewrites(t *testing.T) {
	u := newUpgrader(t, nil)
	u.daily("t")
	u.alter("t", func(e *metastore.Table) {
		e.Parameters["comment"], e.Parameters["team"], e.Parameters["long"], e.Parameters["db.password"] = "old", "ops", strings.Repeat("x", 256), "hunter2"
	})
	entry := u.to("t", "renamed")
	entry.TableComment, entry.TblProperties = "new", map[string]string{"delta.enableChangeDataFeed": "true"}
	done := u.upgrade(entry)
	u.wantDaily(entry.NewLocation, dailyRows)
	u.wantOnlyTable(entry.NewLocation)
	want := map[upgrade.ItemName]upgrade.Fate{
		upgrade.TableName: upgrade.Replaced, upgrade.TableComment: upgrade.Replaced, upgrade.DataSource: upgrade.Replaced, upgrade.ColumnNames: upgrade.Carried,
		upgrade.ColumnTypes: upgrade.Carried, upgrade.Properties: upgrade.NotCarried, upgrade.Partitioning: upgrade.Carried,
	}
	if diff := cmp.Diff(want, fates(done)); diff != "" || done.Verification.Depth != icelift.DepthRows || !reports(done, finding.PropertyInLog) {
		t.Errorf("%+v\n%s", done, diff)
	}
	log, _ := u.log(entry.NewLocation)
	if log.Metadata.Description != "new" || len(log.Metadata.Configuration["long"]) != 256 || log.Protocol.MinWriterVersion != 4 || u.registered("renamed").Properties["team"] != "ops" {
		t.Errorf("the log: %+v, %+v", log.Metadata, log.Protocol)
	}
	text, err := json.Marshal(done)
	u.check(err)
	var back icelift.TableUpgrade
	u.check(json.Unmarshal(text, &back))
	if diff := cmp.Diff(done, back, cmpopts.EquateEmpty()); diff != "" || strings.Contains(fmt.Sprint(string(text), u.files("uc"), u.registered("renamed")), "hunter2") {
		t.Errorf("the secret leaked, or the result changed in JSON:\n%s", diff)
	}
}

func TestUpgradeKeepsNotNullOnlyWhereItHolds(t *testing.T) {
	u := newUpgrader(t, nil)
	for _, name := range []string{"empty", "t"} {
		u.check(u.CreateTable(t.Context(), migratetest.Table{Name: name, Columns: "id int, data string", PartitionedBy: "day int"}))
		u.alter(name, func(e *metastore.Table) {
			e.Parameters["spark.sql.sources.schema"] = `{"type":"struct","fields":[{"name":"id","type":"integer","nullable":false,"metadata":{}},` +
				`{"name":"data","type":"string","nullable":false,"metadata":{}},{"name":"day","type":"integer","nullable":false,"metadata":{}}]}`
		})
	}
	u.insert("t", row{1, nil, 1}, row{2, "b", nil})
	if empty := u.upgrade(u.to("empty", "empty")); empty.Files != 0 || fates(empty)[upgrade.NotNull] != upgrade.Carried {
		t.Errorf("%+v", empty)
	}
	item, columns := u.upgrade(u.to("t", "t")).Items[6], u.registered("t").Columns
	if item.Fate != upgrade.NotCarried || !strings.HasPrefix(item.Why, "data, day: ") || columns[0].Nullable || !columns[1].Nullable || !columns[2].Nullable {
		t.Errorf("%+v; %+v", item, columns)
	}
}

// Each write in turn is the last one that a run makes.
func TestUpgradeSurvivesAKillAtEveryStep(t *testing.T) {
	for source, managed := range map[string]bool{"events": true, "t": false} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			u := newUpgrader(t, nil)
			u.deltaTable("events")
			u.daily("t")
			u.request.BatchBytes = 1
			healthy, resumed := u.Migrator, false
			for last, killed := int32(1), true; killed; last++ {
				entry := u.to(source, fmt.Sprint("t", last))
				if managed {
					entry.NewLocation = ""
				}
				var writes atomic.Int32
				u.Migrator = icelift.New(u.Metastore, storagetest.Intercept(u.Store, func(op storagetest.Op) storagetest.Fault {
					if writes.Load() >= last {
						return storagetest.Fault{Before: context.Canceled}
					} else if op.IsWrite() && writes.Add(1) == last {
						return storagetest.Fault{After: context.Canceled}
					}
					return storagetest.Fault{}
				}), nil)
				_, _ = u.try(entry)
				u.Migrator, killed = healthy, writes.Load() >= last
				done := u.upgrade(entry)
				if source == "t" {
					u.wantDaily(done.Location, dailyRows)
				} else if !slices.Equal(u.contents(done.Location), u.contents("file:"+u.path(source))) {
					t.Fatalf("killed at write %d: the clone differs", last)
				}
				u.wantOnlyTable(done.Location)
				resumed = resumed || !done.AlreadyDone && done.Written.Files < done.Files
				if folders, _ := os.ReadDir(u.path("uc", "tables")); managed && len(folders) != int(last) {
					t.Fatalf("killed at write %d: %d folders for %[1]d tables", last, len(folders))
				}
			}
			if !resumed {
				t.Error("no second run used the files of the first")
			}
		})
	}
}

func TestUpgradeFollowsASourceThatChangedBetweenRuns(t *testing.T) {
	u := newUpgrader(t, nil)
	u.daily("t")
	entry, healthy := u.to("t", "t"), u.Migrator
	u.Migrator = icelift.New(u.Metastore, storagetest.Intercept(u.Store, func(op storagetest.Op) (f storagetest.Fault) {
		if op.Kind == storagetest.OpCreate && strings.Contains(op.URI, delta.LogFolder) {
			f.Before = context.Canceled
		}
		return f
	}), nil)
	if _, err := u.try(entry); err == nil {
		t.Fatal("the log was written")
	}
	u.check(u.Overwrite(t.Context(), "t", row{77, "new", dailyRows[0][2]}, row{78, "newer", 9}))
	u.Migrator = healthy
	u.upgrade(entry)
	u.wantDaily(entry.NewLocation, u.rows("t"))
	u.wantOnlyTable(entry.NewLocation)
}

func TestUpgradeRefusesWhatIsNotItsOwn(t *testing.T) {
	u := newUpgrader(t, nil)
	u.daily("t")
	u.deltaTable("events")
	u.upgrade(u.to("events", "taken"))
	at := func(location string) icelift.UpgradeEntry {
		return icelift.UpgradeEntry{OldTableName: "t", NewTableName: "main.s.t", NewLocation: location}
	}
	for _, folder := range []string{"t/inside", "events", "events/inside", "uc/taken"} {
		u.refuses(finding.OverlappingLocation, at("file:"+u.path(folder)))
	}
	u.refuses(finding.UnityTarget, at("hdfs://node/t"))
	u.refuses(finding.UnsupportedLocation, at("gs://bucket/t"))
	u.refuses(finding.UnityTarget, u.to("t", "表"))
	entry := at("file:" + u.path("uc", "new"))
	for key, value := range map[string]string{"delta.constraints.c": "id > 5", "delta.appendOnly": "yes", "delta.enableRowTracking": "true"} {
		entry.TblProperties = map[string]string{key: value}
		u.refuses(finding.DeltaProperty, entry)
	}

	entry.TblProperties, entry.NewTableName = nil, "main.s.taken"
	u.refuses(finding.NameTaken, entry)
	u.refuses(finding.NameTaken, icelift.UpgradeEntry{OldTableName: "t", NewTableName: "main.s.taken", Replace: true})
	old := u.files("uc/taken")
	entry.Replace = true
	u.upgrade(entry)
	if u.wantDaily(u.registered("taken").Location, dailyRows); !maps.Equal(old, u.files("uc/taken")) {
		t.Error("the replaced table's files changed")
	}
	u.upgrade(icelift.UpgradeEntry{OldTableName: "events", NewTableName: "main.s.managed"})
	u.refuses(finding.NameTaken, icelift.UpgradeEntry{OldTableName: "t", NewTableName: "main.s.managed", Replace: true})
}

func TestUpgradeKeepsACloneInsideItsFolder(t *testing.T) {
	u := newUpgrader(t, nil)
	u.deltaTable("events")
	log, files := u.log("file:" + u.path("events"))
	commit, err := log.Clone()
	u.check(err)
	// A shallow clone, with each way to name a file elsewhere.
	var text strings.Builder
	u.check(commit.Write(&text, func(add func(delta.File) error) error {
		for i, f := range files {
			shallow := *f
			shallow.Path = []string{"../events/", "dbfs:/mnt/lake/events/", u.path("events") + "/"}[i%3] + f.Path
			if v := f.DeletionVector; v != nil {
				shallow.DeletionVector = new(*v)
				shallow.DeletionVector.PathOrInlineDV = "../events" + v.PathOrInlineDV
			}
			u.check(add(shallow))
		}
		return nil
	}))
	u.check(u.Store.Create(t.Context(), delta.FirstCommitURI(u.path("shallow")), []byte(text.String())))
	u.deltaEntry("shallow", "dbfs:/mnt/lake/shallow")
	entry := u.to("shallow", "deep")

	sql := u.refuses(finding.NeedsSQL, entry)
	if !reports(sql, finding.SourceUnread) || !strings.Contains(sql.Statements[2], "DEEP CLONE `hive_metastore`.`default`.`shallow`") || fates(sql)[upgrade.TableComment] != upgrade.Unknown {
		t.Errorf("without the mount: %+v", sql)
	}
	u.request.Config.PathPrefixes = map[string]string{"/mnt/lake": "file:" + u.path()}
	before := u.everything()
	u.upgrade(entry)
	after := u.everything()
	maps.DeleteFunc(after, func(path, _ string) bool { return strings.HasPrefix(path, "uc/deep/") })
	want := u.contents("file:" + u.path("events"))
	u.check(os.RemoveAll(u.path("events")))
	if diff := cmp.Diff(before, after) + cmp.Diff(want, u.contents(entry.NewLocation)); diff != "" {
		t.Error(diff)
	}
	if lost := u.refuses(finding.DeltaInvalid, u.to("shallow", "vacuumed")); !strings.Contains(lost.Error, "VACUUM") {
		t.Error(lost.Error)
	}
}

func TestUpgradeInPlace(t *testing.T) {
	u := newUpgrader(t, nil)
	u.daily("t")
	entry := icelift.UpgradeEntry{OldTableName: "t", NewTableName: "main.s.t", InPlace: true}
	u.refuses(finding.ManagedSource, entry)
	u.alter("t", func(e *metastore.Table) { e.Type, e.Parameters["EXTERNAL"] = metastore.ExternalTable, "TRUE" })
	stray := "file:" + u.path("t", "day=99", "000000_0")
	u.check(u.Store.Create(t.Context(), stray, []byte("rows")))
	u.refuses(finding.NotConvertible, entry)
	u.check(u.Store.Delete(t.Context(), stray))
	u.alter("t", func(e *metastore.Table) { e.Storage.Columns[0].Type = "bigint" })
	u.refuses(finding.NotConvertible, entry)
	u.check(u.CreateTable(t.Context(), migratetest.Table{Name: "fit", Columns: "id int, data string", PartitionedBy: "day int"}))
	u.insert("fit", dailyRows...)

	entry.OldTableName, u.request.Allow = "fit", []finding.Code{finding.ManagedSource}
	done := u.upgrade(entry)
	u.wantDaily(u.registered("t").Location, dailyRows)
	if u.wantOnlyTable(done.Location); done.Route != iceberg.ByConvert || !reports(done, finding.SharedFiles) || !reports(done, finding.ManagedSource) {
		t.Errorf("%+v", done)
	}
	u.check(u.catalog.DropExternalTable(t.Context(), u.registered("t").FullName()))
	if again := u.upgrade(entry); reports(again, finding.EarlierCopy) || again.Rows != int64(len(dailyRows)) {
		t.Errorf("with the log there: %+v", again)
	}
	u.refuses(finding.DeltaUnregistered, u.to("fit", "copy"))

	u.deltaTable("events")
	before := u.everything()
	u.upgrade(icelift.UpgradeEntry{OldTableName: "events", NewTableName: "main.s.events", InPlace: true})
	if u.wantUnchanged(before); u.registered("events").Location != "file://"+u.path("events") {
		t.Errorf("%+v", u.registered("events"))
	}
}

func TestUpgradeOfADatabaseGoesOnAfterAFailure(t *testing.T) {
	u := newUpgrader(t, nil)
	for _, name := range []string{"broken", "good", "left", "own"} {
		u.daily(name)
	}
	u.check(u.Store.Create(t.Context(), storage.Join(u.entry("broken").Storage.Location, fmt.Sprint("day=", dailyRows[0][2]), "bad"), []byte("PAR1 cut short")))
	u.check(u.Metastore.CreateTable(t.Context(), &metastore.Table{Database: "default", Name: "view", Type: metastore.VirtualView}, nil))
	tables, err := u.try(
		icelift.UpgradeEntry{OldTableName: "default.*", NewTableName: "main.s.*", NewLocation: "file:" + u.path("uc"), Exclude: []string{"LEFT"}},
		icelift.UpgradeEntry{OldTableName: "absent.*", NewTableName: "main.other.*"}, u.to("own", "mine"))
	var got []string
	for _, table := range tables {
		got = append(got, fmt.Sprintf("%s %t %s", table.Table, table.Err == nil, table.Skipped))
	}
	want := []string{"main.s.broken false ", "main.s.good true ", "main.s.view true it is a view", "main.other.* false ", "main.s.mine true "}
	if diff := cmp.Diff(want, got); diff != "" || !errors.Is(err, finding.UnreadableFile) || !errors.Is(err, icelift.ErrNotFound) {
		t.Errorf("%v\n%s", err, diff)
	}
	u.wantDaily("file:"+u.path("uc", "good"), dailyRows)
}

func TestUpgradeRefusesACopyThatTheSourceHasLeftBehind(t *testing.T) {
	for _, route := range []iceberg.Route{iceberg.ByClone, iceberg.ByRewrite, iceberg.ByConvert} {
		t.Run(string(route), func(t *testing.T) {
			u, denied := newDeniedUpgrader(t)
			source, entry := &scene{harness: u.harness}, u.to("t", "t")
			change := func() { u.insert("t", row{5, "e", 1}) }
			if route == iceberg.ByClone {
				deltaAt(2)(source)
				change = func() { deltaAt(4)(source) }
			} else {
				u.daily("t")
			}
			if u.request.Allow = []finding.Code{finding.ManagedSource}; route == iceberg.ByConvert {
				entry.NewLocation, entry.InPlace = "", true
			}
			if _, err := u.try(entry); !errors.Is(err, fs.ErrPermission) {
				t.Fatalf("got %v", err)
			}
			denied.Store(false)
			change()
			if next := u.refuses(finding.EarlierCopy, entry).Findings[0].Next; strings.Contains(next, "empty") == entry.InPlace {
				t.Errorf("the advice is: %s", next)
			}
			u.request.Allow = append(u.request.Allow, finding.EarlierCopy)
			if done := u.upgrade(entry); done.Route != route || !reports(done, finding.EarlierCopy) {
				t.Errorf("%+v", done)
			}
		})
	}
}

// The log under a migrated table lacks all that was written through Iceberg.
func TestUpgradeTakesNoLogFromUnderAnIcebergTable(t *testing.T) {
	u := newUpgrader(t, nil)
	u.deltaTable("events")
	u.ok(u.migrate("events"))
	for _, u.request.SQL = range []bool{false, true} {
		for _, u.request.Allow = range [][]finding.Code{nil, {finding.DeltaUnregistered}} {
			u.refuses(finding.AlreadyIceberg, u.to("events", "events"))
		}
	}
}

func TestUpgradeStaysOutOfOtherTablesFolders(t *testing.T) {
	u := newUpgrader(t, nil)
	for _, name := range []string{"t", "flat", "iceberg", "mounted"} {
		u.flat(name)
	}
	u.daily("daily")
	u.ok(u.migrate("iceberg"))
	u.ok(u.finalize("iceberg"))
	u.check(u.CreateTable(t.Context(), migratetest.Table{Name: "empty", Columns: "id int"}))
	u.alter("mounted", func(e *metastore.Table) { e.Storage.Location = "dbfs:/mnt/lake/mounted" })
	u.alter("empty", func(e *metastore.Table) { e.Storage.Location = "file:" + u.path("above", "empty") })
	u.request.Config.PathPrefixes = map[string]string{"/mnt/lake": "file:" + u.path()}
	entry := u.to("t", "t")
	for _, u.request.SQL = range []bool{true, false} {
		for _, folder := range []string{"flat/inside", "daily/day=1/inside", "iceberg/inside", "mounted/inside", "above/empty", "above"} {
			entry.NewLocation = "file:" + u.path(folder)
			u.refuses(finding.OverlappingLocation, entry)
		}
	}
	entry.NewLocation = "file:" + u.path("flat2")
	u.upgrade(entry)
}

// VACUUM would delete the Iceberg table's files, and Iceberg's maintenance the new table's.
func TestUpgradeLeavesNoBackupInPlace(t *testing.T) {
	u := newUpgrader(t, nil)
	u.deltaTable("events")
	u.flat("t")
	u.ok(u.migrate("events"))
	u.ok(u.snapshot("t", "copy"))
	u.ok(u.cutover("copy"))
	for _, backup := range []string{"events_backup_", "t_backup_"} {
		u.refuses(finding.FilesInUse, icelift.UpgradeEntry{OldTableName: backup, NewTableName: "main.s.t", InPlace: true})
	}
	u.upgrade(u.to("events_backup_", "events"))
}

// To rename an external table's partition moves no file.
func TestUpgradeNoticesARenamedPartitionBetweenRuns(t *testing.T) {
	u, denied := newDeniedUpgrader(t)
	u.daily("t")
	u.alter("t", func(e *metastore.Table) { e.Type, e.Parameters["EXTERNAL"] = metastore.ExternalTable, "TRUE" })
	if _, err := u.try(u.to("t", "t")); !errors.Is(err, fs.ErrPermission) {
		t.Fatalf("got %v", err)
	}
	denied.Store(false)
	renamed := &metastore.Partition{Values: []string{"7"}, Storage: u.entry("t").Storage}
	renamed.Storage.Location += "/day=1"
	u.check(u.Metastore.DropPartition(t.Context(), inDefault("t"), []string{"1"}, nil))
	u.check(u.Metastore.AddPartitions(t.Context(), inDefault("t"), []*metastore.Partition{renamed}))
	u.refuses(finding.EarlierCopy, u.to("t", "t"))
}

// DEEP CLONE copies each property that its statement does not set.
func TestUpgradeBySQLBlanksASecretOfAClone(t *testing.T) {
	u := newUpgrader(t, nil)
	u.check(os.MkdirAll(u.path("plain"), 0o755))
	u.deltaEntry("plain", "file:"+u.path("plain"))
	source := &deltaTable{u.harness, "plain", u.path("plain")}
	source.advance(0)
	source.edit(0, `"configuration":{`, `"configuration":{"db.password":"hunter2",`)
	u.request.SQL = true
	done := u.upgrade(u.to("plain", "plain"))
	if text := strings.Join(done.Statements, ";"); !strings.Contains(text, "'db.password' = ''") || strings.Contains(fmt.Sprint(done), "hunter2") ||
		!reports(done, finding.SecretProperty) || fates(done)[upgrade.Properties] != upgrade.NotCarried {
		t.Errorf("%+v", done)
	}
}
