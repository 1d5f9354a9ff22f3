//go:build lab

package bench_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/icelift/icelift/metastore"
)

// A recipe says which distinct files Spark writes. File n holds the ids from n*rows on.
type recipe struct {
	name, storedAs string
	// values are the columns after id, as SQL over id.
	values      string
	files, rows int
}

// Trino 434 migrates no table with a timestamp, so there is none.
const sales = `xxhash64(id) customer, hash(id) item, int(id % 50) quantity, rand(1) price, float(rand(2)) discount,
	CAST(id / 7 AS DECIMAL(12,2)) total, id % 3 = 0 paid, date_from_unix_date(int(19000 + id % 900)) ordered, 1700000000000 + id shipped,
	'status-' || id % 5 status, 'country-' || id % 40 country, 'city-' || id % 700 city, hex(hash(id, 1)) code,
	'user' || id || '@example.com' email, sha1(string(id)) note`

// No tuning was done on visits.
const visits = `timestamp_seconds(1700000000 + id) seen, named_struct('host', 'h' || id % 9, 'port', int(id % 1000)) origin,
	array(string(id), 'x') tags, map('k', id) counters, CAST(id AS DECIMAL(30,4)) amount, IF(id % 4 = 0, NULL, repeat('é', int(id % 40))) title`

var (
	parquetSales = recipe{"parquet", "parquet", sales, 200, 2000}
	orcSales     = recipe{"orc", "orc", sales, 200, 2000}
	wideSales    = recipe{"wide", "parquet", manyColumns(499), 40, 50}
	// boundedSales has a column that is read in full.
	boundedSales = recipe{"bounded", "parquet", strings.Replace(sales, " email,", " bounded_email,", 1), 200, 2000}
	// hdfsSales are small, since HDFS has no hard links.
	hdfsSales     = recipe{"hdfs", "parquet", sales, 50, 200}
	parquetVisits = recipe{"visits", "parquet TBLPROPERTIES ('parquet.compression' = 'zstd')", visits, 50, 20}
	avroVisits    = recipe{"avro", "avro", visits[strings.Index(visits, "named_struct"):], 50, 20}
)

func manyColumns(n int) string {
	kinds := []string{"xxhash64(id, %d) c%[1]d", "hash(id, %d) c%[1]d", "double(id + %d) c%[1]d", "'value-' || (id + %d) c%[1]d"}
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf(kinds[i%len(kinds)], i+1)
	}
	return strings.Join(values, ", ")
}

// seeds are the files of a recipe, and the entry of their table.
type seeds struct {
	recipe
	entry *metastore.Table
	paths []string
	sizes []int64
}

func (b *bench) seedsOf(r recipe) *seeds {
	if s := b.seeds[r.name]; s != nil {
		return s
	}
	r.files = max(scaled(r.files), 10)
	s, name := &seeds{recipe: r}, b.newName()
	folder := b.path(b.db, name.Table)
	b.lab.WithSpark("spark.sql.codegen.wholeStage", "false").Spark(b, fmt.Sprintf("CREATE TABLE %s STORED AS %s LOCATION 'file:%s' AS SELECT id, %s FROM range(0, %d, 1, %d)",
		name, r.storedAs, folder, r.values, r.files*r.rows, r.files))
	var err error
	s.entry, err = b.hms.Table(b.Context(), name)
	b.check(err)
	for i, column := range s.entry.Storage.Columns {
		if strings.HasPrefix(column.Name, "bounded_") { // Spark makes a string of a cast to VARCHAR
			s.entry.Storage.Columns[i].Type = "varchar(64)"
			maps.DeleteFunc(s.entry.Parameters, func(key, _ string) bool { return strings.HasPrefix(key, "spark.sql.sources.") })
		}
	}
	s.paths, err = filepath.Glob(filepath.Join(folder, "part-*"))
	b.check(err)
	b.same("generated files", r.files, len(s.paths))
	for _, path := range s.paths {
		info, err := os.Stat(path)
		b.check(err)
		s.sizes = append(s.sizes, info.Size())
	}
	b.seeds[r.name] = s
	b.logf("generated %d files of %d KB", r.files, s.sizes[0]>>10)
	return s
}

// lowestID and sumOfIDs describe the nth file of a table.
func (s *seeds) lowestID(n int) int64 { return int64(n % s.files * s.rows) }
func (s *seeds) sumOfIDs(n int) int64 {
	return s.lowestID(n)*int64(s.rows) + int64(s.rows*(s.rows-1)/2)
}

func (s *seeds) extension() string { return "." + strings.Fields(s.storedAs)[0] }
