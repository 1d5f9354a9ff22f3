package icelift_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/iceberg/migratetest"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/unity"
	"github.com/icelift/icelift/metastore/unity/unitytest"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// deltaAt makes "t" the Delta table "events" at a version, or advances it to that.
func deltaAt(version int) func(*scene) {
	return func(s *scene) {
		d := &deltaTable{harness: s.harness, name: "events", folder: s.path("t")}
		if s.reads == nil {
			s.check(os.CopyFS(d.folder, os.DirFS(filepath.Join(deltaFixtures, d.name))))
			s.check(os.RemoveAll(filepath.Join(d.folder, "_delta_log")))
			entry := &metastore.Table{Database: "default", Name: "t", Parameters: map[string]string{"spark.sql.sources.provider": "delta"}}
			entry.Storage.Columns = []metastore.Column{{Name: "col", Type: "array<string>"}}
			s.check(s.Metastore.CreateTable(s.t.Context(), entry, nil))
		}
		d.advance(version)
		s.settled(nil)
		s.reads = func(name string) { d.wantEvents(name, version) }
	}
}

func doBatch(request icelift.Operation) operation {
	return func(ctx context.Context, _ *scene, m *icelift.Migrator) error {
		var failures error
		_, err := m.Batch(ctx, icelift.BatchRequest{Tables: []string{"default.*"}, Each: func(o icelift.Outcome) { failures = errors.Join(failures, o.Err) }}, request)
		return errors.Join(err, failures)
	}
}

func withoutCopier(s *scene) { s.Store = struct{ storage.Store }{s.Store} }

func withUnity(s *scene) {
	server := unitytest.Start(&unitytest.Options{StorageRoot: "file://" + s.path("uc"), Intercept: s.serve})
	s.t.Cleanup(server.Close)
	s.unity = server.Client()
}

// doUpgrade upgrades "t" into a folder: in place if that is its own, and to a managed table for none.
func doUpgrade(folder string) operation {
	return func(ctx context.Context, s *scene, m *icelift.Migrator) error {
		entry := icelift.UpgradeEntry{OldTableName: "default.t", NewTableName: "main.s.t", InPlace: folder == "t"}
		if folder != "" && !entry.InPlace {
			entry.NewLocation = "file:" + s.path(folder)
		}
		_, err := m.Upgrade(ctx, s.unity, icelift.UpgradeRequest{
			Config: icelift.UpgradeConfig{Tables: []icelift.UpgradeEntry{entry}}, BatchBytes: 1, Allow: []finding.Code{finding.ManagedSource},
		})
		return err
	}
}

func withDatabricks(s *scene) { s.sql = newSQLWarehouse(s.t, s.serve) }

func nameTaken(s *scene) { s.sql.createOther() }

func doUpgradeBySQL(replace bool) operation {
	return func(ctx context.Context, s *scene, m *icelift.Migrator) error {
		entry := icelift.UpgradeEntry{OldTableName: "default.t", NewTableName: "main.s.t", TblProperties: map[string]string{"team": "data"}, Replace: replace}
		if s.reads == nil { // a Delta table's is to come from its log
			entry.TableComment = "new"
		}
		_, err := m.Upgrade(ctx, s.sql.client, icelift.UpgradeRequest{Config: icelift.UpgradeConfig{Tables: []icelift.UpgradeEntry{entry}}, SQL: true})
		return err
	}
}

func wantMadeBySQL(comment string) func(*scene) {
	return func(s *scene) {
		s.t.Helper()
		if got := s.sql.table(); !slices.Equal(got.sources, []string{"t"}) || got.comment != comment || got.properties["team"] != "data" {
			s.t.Errorf("the table is %+v", got)
		}
	}
}

// upgraded returns the registered table's folder, and the paths in its log's only commit.
func (s *scene) upgraded() (folder string, paths []string) {
	s.t.Helper()
	registered, err := s.unity.Table(s.t.Context(), unity.Name{Catalog: "main", Schema: "s", Table: "t"})
	s.check(err)
	folder = localPath(registered.Location)
	log, err := os.ReadFile(filepath.Join(folder, "_delta_log", "00000000000000000000.json"))
	s.check(err)
	for line := range strings.Lines(string(log)) {
		var action struct{ Add struct{ Path string } }
		if s.check(json.Unmarshal([]byte(line), &action)); action.Add.Path != "" {
			path, err := url.PathUnescape(action.Add.Path)
			s.check(err)
			paths = append(paths, path)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(folder, "_icelift", "*")); len(left) > 0 && !s.untidy {
		s.t.Errorf("left behind: %v", left)
	}
	return folder, paths
}

func wantUpgraded(s *scene) {
	s.t.Helper()
	folder, paths := s.upgraded()
	s.check(s.CreateTable(s.t.Context(), migratetest.Table{Name: "logged", Columns: "id int, data string"}))
	for i, path := range paths {
		s.check(os.Link(filepath.Join(folder, path), s.path("logged", fmt.Sprint(i))))
	}
	s.wantRows("logged", s.want)
	s.wantRows("t", s.want)
}

func wantCloned(s *scene) {
	s.t.Helper()
	_, paths := s.upgraded()
	log, err := delta.Read(s.t.Context(), s.Store, "file:"+s.path("t"), nil)
	s.check(err)
	copies, live := s.files("s"), 0
	for f, err := range log.Files(s.t.Context()) {
		s.check(err)
		uris := []string{f.URI}
		if f.DeletionVector != nil && f.DeletionVector.URI != "" {
			uris = append(uris, f.DeletionVector.URI)
		}
		for i, uri := range uris {
			path := strings.TrimPrefix(localPath(uri), s.path("t")+"/")
			if copies[path] == "" || copies[path] != s.source[path] || i == 0 && !slices.Contains(paths, path) {
				s.t.Errorf("%s was not cloned", path)
			}
		}
		live++
	}
	if live == 0 || live != len(paths) {
		s.t.Errorf("the clone has %d files of %d", len(paths), live)
	}
}
