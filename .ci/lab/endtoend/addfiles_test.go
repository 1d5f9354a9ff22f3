//go:build lab

package endtoend_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/scan/finding"
)

func (w *world) addFiles(source string, filter map[string]string) (*icelift.Result, error) {
	return w.AddFiles(w.t.Context(), icelift.AddFilesRequest{Source: source, Table: w.name("target"), PartitionFilter: filter})
}

func (w *world) wantTarget(text string) {
	w.t.Helper()
	w.wantRows("target", rows(text))
	w.same("Trino's rows", rows(text), w.trino("SELECT * FROM iceberg.@target"))
}

const createTarget = "CREATE TABLE ice.@target (id BIGINT, day INT) USING iceberg PARTITIONED BY (day)"

func TestLabAddFilesFromAHiveTable(t *testing.T) {
	t.Parallel()
	for version := 1; version <= 3; version++ {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			w := newWorld(t)
			w.small("source", daily)
			// The spec that fits the source is no longer the current one.
			w.spark(fmt.Sprintf("%s TBLPROPERTIES ('format-version' = '%d')", createTarget, version), "INSERT INTO @target VALUES (10, 1)",
				"ALTER TABLE ice.@target ADD PARTITION FIELD bucket(4, id)", "INSERT INTO @target VALUES (11, 2)")

			first := w.ok(w.addFiles(w.name("source"), map[string]string{"day": "1"}))
			w.same("rows and partitions", []int{2, 1}, []int{int(first.Added.Rows), first.ChangedPartitions})
			_, err := w.addFiles(w.name("source"), nil)
			w.wantError(err, finding.DuplicateFiles)
			rest := w.ok(w.AddFiles(t.Context(), icelift.AddFilesRequest{Source: w.name("source"), Table: w.name("target"), SkipDuplicates: true}))
			w.same("duplicates", first.Added.Files, rest.Duplicates)

			want := rows(smallRows + ", 10 1, 11 2")
			w.wantRows("target", want)
			w.same("PyIceberg's rows", want, w.pyIceberg("target"))
			if version < 3 {
				w.same("Trino's rows", want, w.trino("SELECT * FROM iceberg.@target"))
			} else {
				w.same("distinct row ids", rows("6"), w.spark("SELECT count(DISTINCT _row_id) FROM @target"))
			}
			w.same("filtered rows", rows("3 2"), w.spark("SELECT * FROM @target WHERE day = 2 AND id = 3"))
			w.sparkRefuses("CALL ice.system.expire_snapshots('@target')", "GC is disabled")
		})
	}
}

func TestLabAddFilesFromAFolder(t *testing.T) {
	w := newWorld(t)
	folder := w.lab.S3Folder(t)
	w.lab.Python(t, fmt.Sprintf(`
		frame = spark.sql("SELECT * FROM VALUES (1, 1), (2, 1), (3, 2), (4, NULL) AS t(ID, day)")
		frame.coalesce(1).write.partitionBy("day").parquet(%q)`, folder))
	w.spark(createTarget)
	const all = "1 1, 2 1, 3 2, 4 NULL"
	w.same("files", int64(3), w.ok(w.addFiles(folder, nil)).Added.Files)
	w.wantTarget(all)

	otherSpelling := strings.Replace(folder, "s3a://", "s3://", 1) + "/"
	_, err := w.addFiles(otherSpelling, nil)
	w.wantError(err, finding.DuplicateFiles)
}

func TestLabAddFilesRefusesPathsThatExpiryWouldDelete(t *testing.T) {
	t.Parallel()
	for _, undo := range []string{"DELETE FROM @target WHERE day = 2", "CALL ice.system.rollback_to_snapshot('@target', FIRST)"} {
		t.Run(strings.Fields(undo)[0], func(t *testing.T) {
			w := newWorld(t)
			folder, second := w.lab.S3Folder(t), map[string]string{"day": "2"}
			w.lab.Python(t, fmt.Sprintf(`spark.sql("SELECT * FROM VALUES (1, 1), (2, 2) AS t(id, day)").write.partitionBy("day").parquet(%q)`, folder))
			w.spark(createTarget)
			first := w.ok(w.addFiles(folder, map[string]string{"day": "1"}))
			w.ok(w.addFiles(folder, second))
			w.spark(strings.Replace(undo, "FIRST", fmt.Sprint(first.SnapshotID), 1))
			_, err := w.addFiles(folder, second)
			w.wantError(err, finding.ReusedPaths)

			w.ok(w.AddFiles(t.Context(), icelift.AddFilesRequest{Source: folder, Table: w.name("target"), PartitionFilter: second, Allow: []finding.Code{finding.ReusedPaths}}))
			w.wantTarget("1 1, 2 2")
			w.attempt("trino: ALTER TABLE iceberg.@target EXECUTE expire_snapshots(retention_threshold => '0s')")
			w.same("the files that Trino leaves of two live ones", 1, len(w.dataFiles(folder)))
		})
	}
}

func TestLabAddFilesIntoARequiredColumn(t *testing.T) {
	w := newWorld(t)
	w.small("source", daily)
	w.spark("INSERT INTO @source VALUES (NULL, 3)", strings.Replace(createTarget, "BIGINT", "BIGINT NOT NULL", 1))
	before := w.entry("target")
	_, err := w.addFiles(w.name("source"), nil)
	w.wantError(err, finding.RequiredColumn)
	w.same("the entry", before, w.entry("target"))
	w.ok(w.addFiles(w.name("source"), map[string]string{"day": "1"}))
	w.wantTarget("1 1, 2 1")
}

func TestLabAddFilesWhileSparkCommits(t *testing.T) {
	const sparkAddsTheSame = "CALL spark_catalog.system.add_files(table => '@target', source_table => '@source', partition_filter => map('day', '3'))"
	w := newWorld(t)
	w.small("source", daily)
	w.spark(createTarget)

	w.sparkAt(atFirstFooter, "INSERT INTO @target VALUES (10, 1)")
	w.sparkAt(atLock, "INSERT INTO @target VALUES (11, 2)", "DELETE FROM @target WHERE id = 10")
	w.ok(w.addFiles(w.name("source"), map[string]string{"day": "1"}))
	w.wantRows("target", rows("1 1, 2 1, 11 2"))

	// This commit starts while icelift holds the lock, and has to wait for it.
	waiting := make(chan error, 1)
	w.at(atCommit, func() { go func() { waiting <- w.trySpark("INSERT INTO @target VALUES (12, 2)") }() })
	w.ok(w.addFiles(w.name("source"), map[string]string{"day": "2"}))
	w.check(<-waiting)

	w.sparkAt(atLock, sparkAddsTheSame)
	_, err := w.addFiles(w.name("source"), map[string]string{"day": "3"})
	w.wantError(err, finding.DuplicateFiles)
	w.wantTarget(smallRows + ", 11 2, 12 2")
}
