//go:build lab

package bench_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	_ "github.com/apache/iceberg-go/io/gocloud/s3"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/.ci/lab"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/storage"
)

// timePython runs setup and then call, in the process that holds Spark, and times call.
func (b *bench) timePython(l *lab.Lab, setup, call string) (float64, error) {
	indent := func(lines string) string { return strings.ReplaceAll(strings.TrimSpace(lines), "\t", "") }
	answer, err := l.TryPython(b, fmt.Sprintf(`import time
%s
started, failure = time.perf_counter(), ""
try:
    %s
except Exception as error:
    failure = str(error) or repr(error)
result = {"seconds": time.perf_counter() - started, "failure": failure}`, indent(setup), indent(call)))
	var timed struct {
		Seconds float64
		Failure string
	}
	if err == nil {
		err = json.Unmarshal(answer, &timed)
	}
	if timed.Failure != "" {
		err = errors.New(timed.Failure)
	}
	return timed.Seconds, err
}

// outcomeIn completes a peer's run that made the table target.
func (b *bench) outcomeIn(target metastore.Name, seconds float64, err error) (float64, string, error) {
	if err != nil {
		return seconds, "", err
	}
	return seconds, b.metadataOf(target), nil
}

// besides names a folder next to a table's.
func besides(t *table, target metastore.Name) string { return t.location + "-" + target.Table }

// sparkCall runs one of Iceberg's procedures in tasks of some threads each. With several
// threads it fails on a task that has several partitions, so no tasks means one for each.
func (b *bench) sparkCall(procedure string, tasks, threads int) peer {
	settings := fmt.Sprintf("%d tasks", tasks)
	if tasks == 0 {
		settings = fmt.Sprintf("%d threads a partition", threads)
	}
	return peer{name: "Spark " + procedure, settings: settings, warms: "spark", run: func(t *table) (float64, string, error) {
		target, setup := t.name, "DESCRIBE "+t.name.String()
		arguments := fmt.Sprintf("table => '%s'", t.name)
		if procedure != "migrate" {
			target = b.newName()
			arguments = fmt.Sprintf("source_table => '%s', table => '%s'", t.name, target)
		}
		switch procedure {
		case "snapshot":
			arguments += fmt.Sprintf(", location => '%s'", besides(t, target))
		case "add_files":
			setup, arguments = emptyCopy(t, target), arguments+", check_duplicate_files => false"
		}
		if tasks == 0 {
			defer func() { tasks = 0 }()
			tasks = max(t.partitions, 1)
		}
		seconds, err := b.timePython(b.lab.WithSpark("spark.sql.sources.parallelPartitionDiscovery.parallelism", strconv.Itoa(tasks)),
			fmt.Sprintf("spark.sql(%q).collect()", setup),
			fmt.Sprintf(`spark.sql("CALL spark_catalog.system.%s(%s, parallelism => %d)").collect()`, procedure, arguments, threads))
		return b.outcomeIn(target, seconds, err)
	}}
}

// emptyCopy is Spark's statement for an Iceberg table that can take the files of t.
func emptyCopy(t *table, target metastore.Name) string {
	var columns []string
	for _, c := range t.entry.Storage.Columns {
		columns = append(columns, c.Name+" "+c.Type)
	}
	partitioning := ""
	if t.partitions > 0 {
		partitioning = "PARTITIONED BY (day int)"
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) USING iceberg %s LOCATION '%s'", target, strings.Join(columns, ", "), partitioning, besides(t, target))
}

func (b *bench) timeTrino(statement string) (float64, error) {
	started := time.Now()
	_, err := b.lab.TryTrino(b, statement)
	return time.Since(started).Seconds(), err
}

func trinoMigration(name metastore.Name) string {
	return fmt.Sprintf("CALL iceberg.system.migrate('%s', '%s')", name.Database, name.Table)
}

// trinoMigrate has no settings, and Trino has no snapshot procedure.
func (b *bench) trinoMigrate() peer {
	return peer{name: "Trino migrate", warms: "trino", run: func(t *table) (float64, string, error) {
		seconds, err := b.timeTrino(trinoMigration(t.name))
		return b.outcomeIn(t.name, seconds, err)
	}}
}

func (t *table) uris() []string {
	uris := make([]string, t.files)
	for n := range uris {
		uris[n] = storage.Join(strings.Replace(t.location, "file:", "file://", 1), t.relative(n))
	}
	return uris
}

// icebergGo is given the list of files.
func (b *bench) icebergGo(workers int) peer {
	return peer{name: "iceberg-go AddFiles", settings: fmt.Sprintf("%d workers", workers), unpartitioned: true, run: func(t *table) (float64, string, error) {
		var fields []ice.NestedField
		for i, c := range t.entry.Storage.Columns {
			var field ice.NestedField
			kind := strings.NewReplacer("bigint", "long", "varchar(64)", "string").Replace(c.Type)
			b.check(json.Unmarshal(fmt.Appendf(nil, `{"id": %d, "name": %q, "type": %q, "required": false}`, i+1, c.Name, kind), &field))
			fields = append(fields, field)
		}
		location := strings.Replace(besides(t, b.newName()), "file:", "file://", 1)
		blank, err := icetable.NewMetadata(ice.NewSchema(0, fields...), ice.UnpartitionedSpec, icetable.UnsortedSortOrder, location, nil)
		b.check(err)
		catalog := &folderCatalog{blank, iceio.LoadFSFunc(b.s3Properties(), location)}
		made, err := catalog.LoadTable(b.Context(), []string{"peer", "t"})
		b.check(err)
		uris := t.uris()
		defer runtime.GC()

		started, transaction := time.Now(), made.NewTransaction()
		if err = transaction.AddFiles(b.Context(), uris, nil, true, icetable.WithAddFilesConcurrency(workers)); err == nil {
			made, err = transaction.Commit(b.Context())
		}
		if err != nil {
			return time.Since(started).Seconds(), "", err
		}
		return time.Since(started).Seconds(), made.MetadataLocation(), nil
	}}
}

// folderCatalog commits by writing one file, which is the least that a catalog can do.
type folderCatalog struct {
	metadata icetable.Metadata
	files    icetable.FSysF
}

func (c *folderCatalog) LoadTable(_ context.Context, name icetable.Identifier) (*icetable.Table, error) {
	return icetable.New(name, c.metadata, "", c.files, c), nil
}

func (c *folderCatalog) CommitTable(ctx context.Context, _ icetable.Identifier, _ []icetable.Requirement, updates []icetable.Update) (icetable.Metadata, string, error) {
	next, err := icetable.UpdateTableMetadata(c.metadata, updates, "")
	if err != nil {
		return nil, "", err
	}
	data, marshalErr := json.Marshal(next)
	files, err := c.files(ctx)
	if err = errors.Join(marshalErr, err); err != nil {
		return nil, "", err
	}
	uri := next.Location() + "/metadata/v1.metadata.json"
	return next, uri, files.(iceio.WriteFileIO).WriteFile(uri, data)
}

func (b *bench) s3Properties() ice.Properties {
	s3 := b.lab.S3
	return ice.Properties{
		"s3.endpoint": s3.Endpoint, "s3.region": s3.Region, "s3.access-key-id": s3.AccessKey, "s3.secret-access-key": s3.SecretKey,
	}
}

// pyIceberg is given the list of files.
func (b *bench) pyIceberg(workers int) peer {
	return peer{name: "PyIceberg add_files", settings: fmt.Sprintf("%d workers", workers), unpartitioned: true, run: func(t *table) (float64, string, error) {
		target := b.newName()
		uris, err := json.Marshal(t.uris())
		b.check(err)
		seconds, err := b.timePython(b.lab, fmt.Sprintf(`
			from concurrent.futures import ThreadPoolExecutor
			from pyiceberg.utils.concurrent import ExecutorFactory
			ExecutorFactory._instance = ThreadPoolExecutor(%d)
			uris, table = %s, catalog.create_table(%q, pq.read_schema(%q))`, workers, uris, target, t.seeds.paths[0]),
			"table.add_files(uris, check_duplicate_files=False)")
		return b.outcomeIn(target, seconds, err)
	}}
}
