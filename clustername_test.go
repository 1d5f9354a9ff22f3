package icelift_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// oneCluster lists and reads the local disk under any cluster's name.
type oneCluster struct{ storage.Local }

func (c oneCluster) List(ctx context.Context, folder string, _ *storage.ListOptions) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		for object, err := range c.Local.List(ctx, localPath(folder), nil) {
			if object.URI = strings.TrimSuffix(folder, localPath(folder)) + object.URI; !yield(object, err) {
				return
			}
		}
	}
}

func (c oneCluster) ReadAt(ctx context.Context, uri string, p []byte, offset int64) error {
	return c.Local.ReadAt(ctx, localPath(uri), p, offset)
}

// onNameService returns a harness whose table t lies on the name service prod.
func onNameService(t *testing.T) *harness {
	h := newHarness(t, nil)
	h.Migrator = icelift.New(h.Metastore, storage.Mux{"hdfs": oneCluster{}}, nil)
	h.external("t", "t", flatRows...)
	h.alter("t", func(e *metastore.Table) { e.Storage.Location = "hdfs://prod" + h.path("t") })
	h.target("ice", "id int, data string", "")
	return h
}

func TestAddFilesSuspectsAnotherNameOfTheCluster(t *testing.T) {
	t.Parallel()
	h := onNameService(t)
	byHost := icelift.AddFilesRequest{Source: "hdfs://nn1:8020" + h.path("t"), Table: "ice", SkipDuplicates: true}
	h.refused(finding.AmbiguousCluster, h.addFiles(byHost))
	h.ok(h.AddFiles(t.Context(), icelift.AddFilesRequest{Source: "t", Table: "ice"}))
	h.refused(finding.DuplicateFiles, h.addFiles(icelift.AddFilesRequest{Source: "hdfs://PROD:8020" + h.path("t"), Table: "ice"}))

	h.alter("t", func(e *metastore.Table) { e.Storage.Location = byHost.Source })
	h.refused(finding.AmbiguousCluster, h.addFiles(icelift.AddFilesRequest{Source: "t", Table: "ice", SkipDuplicates: true}))
	h.check(h.Metastore.DropTable(t.Context(), inDefault("t"), nil))
	h.refused(finding.AmbiguousCluster, h.addFiles(byHost))

	byHost.Allow = []finding.Code{finding.AmbiguousCluster}
	if result := h.ok(h.AddFiles(t.Context(), byHost)); result.Rows != 6 {
		t.Errorf("two clusters gave %d rows", result.Rows)
	}
}

func TestANewFolderMustNotOverlapTheSourceUnderAnotherClusterName(t *testing.T) {
	t.Parallel()
	h := onNameService(t)
	inside := "hdfs://nn1" + h.path("t", "inner")
	request := icelift.SnapshotRequest{Source: "t", Table: "s", Location: inside, DryRun: true}
	h.refused(finding.AmbiguousCluster, func() (*icelift.Result, error) { return h.Snapshot(t.Context(), request) })
	h.refused(finding.AmbiguousCluster, func() (*icelift.Result, error) {
		return h.Migrate(t.Context(), icelift.MigrateRequest{Table: "t", Properties: map[string]string{"write.data.path": inside}, DryRun: true})
	})
	request.Allow = []finding.Code{finding.AmbiguousCluster}
	h.ok(h.Snapshot(t.Context(), request))
	h.ok(h.Snapshot(t.Context(), icelift.SnapshotRequest{Source: "t", Table: "s", Location: "hdfs://nn1" + h.path("t2"), DryRun: true}))
}

func TestFinalizeSuspectsAnotherNameOfTheCluster(t *testing.T) {
	t.Parallel()
	for _, cluster := range []string{"hdfs://nn1:8020", "hdfs://prod:9000", "hdfs://", "hdfs:", "viewfs://all", "webhdfs://nn1:9870"} {
		t.Run(cluster, func(t *testing.T) {
			t.Parallel()
			h := onNameService(t)
			h.ok(h.snapshot("t", "s"))
			h.check(h.Metastore.DropTable(t.Context(), inDefault("t"), nil))
			h.external("twin", "elsewhere")
			h.alter("twin", func(e *metastore.Table) { e.Storage.Location = cluster + h.path("t") })
			h.refused(finding.AmbiguousCluster, on(h.finalize, "s"))
			h.ok(h.finalize("s", finding.AmbiguousCluster))
		})
	}
}

func TestFinalizeSuspectsPartitionsAndBorrowersUnderAnotherName(t *testing.T) {
	t.Parallel()
	h := onNameService(t)
	byHost := "hdfs://nn1" + h.path("t")
	h.ok(h.snapshot("t", "s"))
	h.check(h.Metastore.DropTable(t.Context(), inDefault("t"), nil))

	h.daily("daily")
	partition := &metastore.Partition{Values: []string{"7"}, Storage: h.entry("daily").Storage}
	partition.Storage.Location = byHost
	h.check(h.Metastore.AddPartitions(t.Context(), inDefault("daily"), []*metastore.Partition{partition}))
	h.refused(finding.AmbiguousCluster, on(h.finalize, "s"))
	h.check(h.Metastore.DropTable(t.Context(), inDefault("daily"), nil))

	request := icelift.AddFilesRequest{Source: byHost, Table: "ice"}
	h.refused(finding.AmbiguousCluster, h.addFiles(request))
	request.Allow = []finding.Code{finding.AmbiguousCluster}
	h.ok(h.AddFiles(t.Context(), request))
	h.refused(finding.AmbiguousCluster, on(h.finalize, "s"))
	h.check(h.Metastore.DropTable(t.Context(), inDefault("ice"), nil))

	h.external("beside", "beside")
	h.alter("beside", func(e *metastore.Table) { e.Storage.Location = byHost + "2" })
	h.ok(h.finalize("s"))
}

func TestANewFolderMustNotOverlapANeighbourUnderAnotherClusterName(t *testing.T) {
	t.Parallel()
	h := onNameService(t)
	h.flat("local")
	inside := "hdfs://nn1" + h.path("t", "inner")
	h.refused(finding.AmbiguousCluster, func() (*icelift.Result, error) {
		return h.Snapshot(t.Context(), icelift.SnapshotRequest{Source: "local", Table: "s", Location: inside, DryRun: true})
	})
	for _, source := range []string{"t", "local"} {
		u, entry := &upgrader{harness: h}, icelift.UpgradeEntry{OldTableName: source, NewTableName: "main.s.t", NewLocation: inside}
		u.request.DryRun = true
		u.refuses(finding.UnityTarget, entry)
		u.request.SQL = true
		u.refuses(finding.AmbiguousCluster, entry)
	}
}
