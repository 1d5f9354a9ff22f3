//go:build lab

package datawriter

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/go-cmp/cmp"

	"github.com/icelift/icelift/.ci/lab"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/parquet"
)

// cell is value i in the lab's text form.
func cell(field iceberg.NestedField, v *datafile.Vector, i int, inside bool) string {
	if v.IsNull(i) {
		return lab.Null
	}
	children := childrenOf(field.Type)
	join := func(at int, separator string) string {
		var parts []string
		for j, child := range children {
			parts = append(parts, cell(child, &v.Children[j], at, true))
		}
		return strings.Join(parts, separator)
	}
	entries := func() string {
		var parts []string
		for at := v.Offsets[i]; at < v.Offsets[i+1]; at++ {
			parts = append(parts, join(at, ": "))
		}
		return strings.Join(parts, ", ")
	}
	switch field.Type.(type) {
	case *iceberg.StructType:
		return "(" + join(i, ", ") + ")"
	case *iceberg.ListType:
		return "[" + entries() + "]"
	case *iceberg.MapType:
		return "{" + entries() + "}"
	case iceberg.Float32Type, iceberg.Float64Type:
		return javaFloat(v.Floats[i], 64)
	case iceberg.DateType:
		return time.Unix(v.Ints[i]*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case iceberg.TimeType:
		return time.UnixMicro(v.Ints[i]).UTC().Format("15:04:05.000000")
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return time.UnixMicro(v.Ints[i]).UTC().Format("2006-01-02 15:04:05.000000")
	case iceberg.BinaryType, iceberg.FixedType:
		return fmt.Sprintf("%x", v.BytesAt(i))
	case iceberg.StringType:
		if inside {
			return strconv.Quote(string(v.BytesAt(i)))
		}
	}
	return literalAt(field.Type, v, i).String()
}

func cellsOf(schema *iceberg.Schema, batches ...*datafile.Batch) (rows lab.Rows) {
	for _, batch := range batches {
		for i := range batch.Rows {
			var cells []string
			for j, field := range schema.Fields() {
				cells = append(cells, cell(field, &batch.Columns[j], i, false))
			}
			rows = append(rows, cells)
		}
	}
	return rows
}

// publish writes the batches, and has PyIceberg make a table of the files.
func publish(t *testing.T, l *lab.Lab, name string, schema *iceberg.Schema, budget int64, batches ...*datafile.Batch) {
	folder := l.LocalFolder(t)
	// The catalog assigns ids of its own.
	created := l.Python(t, fmt.Sprintf(`
		import json
		from pyiceberg.schema import Schema
		table = catalog.create_table(%q, Schema.model_validate_json(%q), location=%q)
		result = json.loads(table.schema().model_dump_json())`, name, must(json.Marshal(schema)), "file://"+folder))
	schema = new(iceberg.Schema)
	if err := json.Unmarshal(created, schema); err != nil {
		t.Fatal(err)
	}
	for i, file := range writeFiles(t, Config{Schema: schema, Budget: NewBudget(budget, t.TempDir())}, 1, batches...) {
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".parquet")), file.Data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	l.Python(t, fmt.Sprintf(`
		import glob, os
		from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
		from pyiceberg.typedef import Record
		table = catalog.load_table(%q)
		with table.transaction() as change, change.update_snapshot().fast_append() as append:
		    for path in glob.glob(%q + "/*.parquet"):
		        count = pq.ParquetFile(path, page_checksum_verification=True).read().num_rows
		        append.append_data_file(DataFile.from_args(
		            content=DataFileContent.DATA, file_path="file://" + path, file_format=FileFormat.PARQUET,
		            partition=Record(), record_count=count, file_size_in_bytes=os.path.getsize(path)))
		result = None`, name, folder))
}

func checkRows(t *testing.T, reader string, got, want lab.Rows) {
	t.Helper()
	got, want = got.Sorted(), want.Sorted()
	if len(got) != len(want) {
		t.Fatalf("%s reads %d rows, want %d", reader, len(got), len(want))
	}
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			t.Fatalf("%s reads another row (-want +got):\n%s", reader, cmp.Diff(want[i], got[i]))
		}
	}
}

// labTable makes rows of some primitive types, and of nested ones if asked.
func labTable(types []iceberg.Type, nested bool) (*iceberg.Schema, []*datafile.Batch) {
	g := newGenerator(7)
	g.tame = true
	fields := []iceberg.NestedField{g.named("id", iceberg.Int64Type{}, true)}
	for i, typ := range types {
		fields = append(fields, g.named(fmt.Sprintf("%.4s%d", typ.Type(), i), typ, i%5 == 2))
	}
	if text := (iceberg.StringType{}); nested {
		point := structOf(g.named("x", iceberg.DecimalTypeOf(25, 3), true), g.named("at", iceberg.TimestampTzType{}, false))
		fields = append(fields,
			g.named("odd name-é", text, false),
			g.named("home", structOf(g.named("city", text, false), g.named("zip", iceberg.Int32Type{}, true)), false),
			g.named("grid", listOf(g.named("element", listOf(g.named("element", iceberg.BooleanType{}, true)), false)), false),
			g.named("paths", mapOf(g.named("key", text, true), g.named("value", listOf(g.named("element", point, false)), false)), true))
	}
	schema := iceberg.NewSchema(0, fields...)
	var batches []*datafile.Batch
	// Each batch about fills a row group, in which few values make a dictionary.
	for i, variety := range []uint64{math.MaxUint64, 4, 4, math.MaxUint64} {
		for id := range g.variety {
			g.variety[id] = variety
		}
		batches = append(batches, g.batch(schema, i*200, 200))
	}
	return schema, batches
}

func TestLabEnginesReadEveryType(t *testing.T) {
	l := lab.Connect(t)
	db := l.Database(t)
	t.Run("all but time", func(t *testing.T) {
		t.Parallel()
		name := db + ".types"
		schema, batches := labTable(slices.DeleteFunc(slices.Clone(primitives), iceberg.TimeType{}.Equals), true)
		publish(t, l, name, schema, 512<<10, batches...)
		want := cellsOf(schema, batches...)
		arrow, _ := l.PyIceberg(t, name, "")
		checkRows(t, "PyArrow", arrow, want)
		checkRows(t, "Trino", l.Trino(t, "SELECT * FROM iceberg."+name), want)
		checkRows(t, "Spark", l.Spark(t, "SELECT * FROM ice."+name), want)
		// Without nested columns, Spark takes its vectorized reader.
		var flat []string
		for _, field := range schema.Fields()[:len(primitives)] {
			flat = append(flat, field.Name)
		}
		for i := range want {
			want[i] = want[i][:len(flat)]
		}
		checkRows(t, "vectorized Spark", l.Spark(t, "SELECT "+strings.Join(flat, ", ")+" FROM ice."+name), want)
		checkPathsAgainstJava(t, l, name, schema, batches[0])
	})
	t.Run("time, which Spark lacks", func(t *testing.T) {
		t.Parallel()
		schema, batches := labTable([]iceberg.Type{iceberg.TimeType{}}, false)
		publish(t, l, db+".times", schema, 1<<20, batches...)
		arrow, _ := l.PyIceberg(t, db+".times", "")
		checkRows(t, "PyArrow", arrow, cellsOf(schema, batches...))
		checkRows(t, "Trino", l.Trino(t, "SELECT * FROM iceberg."+db+".times"), cellsOf(schema, batches...))
	})
	t.Run("a dictionary that is outgrown", func(t *testing.T) {
		t.Parallel()
		schema, batch := outgrowing()
		publish(t, l, db+".outgrown", schema, 400<<20, batch)
		count, sum := 0, 0
		for i := range batch.Rows {
			if v := &batch.Columns[1]; !v.IsNull(i) && v.BytesAt(i)[0] >= 'b' {
				count, sum = count+1, sum+i*len(v.BytesAt(i))
			}
		}
		want, query := lab.Rows{{fmt.Sprint(count), fmt.Sprint(sum)}}, "SELECT count(*), sum(id * length(s)) FROM %s.outgrown WHERE s >= 'b'"
		checkRows(t, "Trino", l.Trino(t, fmt.Sprintf(query, "iceberg."+db)), want)
		checkRows(t, "Spark", l.Spark(t, fmt.Sprintf(query, "ice."+db)), want)
	})
	t.Run("NaN is not skipped", func(t *testing.T) {
		t.Parallel()
		g := newGenerator(0)
		schema := iceberg.NewSchema(0, g.named("f", iceberg.Float64Type{}, true))
		publish(t, l, db+".nans", schema, 1<<20, &datafile.Batch{Rows: 2, Columns: []datafile.Vector{{Floats: []float64{1, math.NaN()}}}})
		checkRows(t, "Spark", l.Spark(t, "SELECT * FROM ice."+db+".nans WHERE f > 5"), lab.Rows{{"NaN"}})
	})
}

// checkPathsAgainstJava has Spark partition the first rows by the same text.
func checkPathsAgainstJava(t *testing.T, l *lab.Lab, source string, schema *iceberg.Schema, batch *datafile.Batch) {
	const spec = "bool0, bucket(7, long2), doub4, months(date5), date5, hours(time6), time6, time7, stri8, truncate(2, stri8), " +
		"truncate(2, bina9), truncate(7, deci12), bucket(1000, deci15), truncate(10, int1), home.city"
	first := &datafile.Batch{Rows: 12, Columns: batch.Columns}
	var got lab.Rows
	config := Config{Schema: schema, Spec: must(ParseSpec(spec, schema)), Budget: NewBudget(1<<20, t.TempDir())}
	for _, file := range writeFiles(t, config, 1, first) {
		for rows, err := range new(parquet.Decoder).Rows(t.Context(), memoryFile(file.Data), []int{0}) {
			for _, id := range must(rows, err).Columns[0].Ints {
				got = append(got, []string{fmt.Sprint(id), file.Path})
			}
		}
	}
	checkRows(t, "the writer", got, l.Spark(t,
		fmt.Sprintf("CREATE TABLE ice.%s_java USING iceberg PARTITIONED BY (%s) AS SELECT * FROM ice.%[1]s WHERE id < %[3]d", source, spec, first.Rows),
		"SELECT id, regexp_extract(_file, '/data/(.*)/', 1) FROM ice."+source+"_java"))
}
