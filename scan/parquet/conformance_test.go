package parquet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

func filesIn(t testing.TB, folder string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "*.parquet"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files in %s: %v", folder, err)
	}
	return paths
}

// TestLabParquetConformance, in package datafile, compares all of these files'
// rows with PyArrow's or Spark's.
func TestConformance(t *testing.T) {
	folder := rowtest.ConformanceDir(t, "parquet")
	for _, path := range filesIn(t, folder) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			file := rowtest.Load(t, path)
			compareWithParquetGo(t, file)
			if err := rowtest.CheckStats(mustDecode(t, file), new(Decoder).Rows(t.Context(), file, nil)); err != nil {
				t.Fatal(err)
			}
			if expected, err := os.ReadFile(strings.TrimSuffix(path, ".parquet") + "_expect.csv"); err == nil {
				compareWithCSV(t, file, expected)
			}
		})
	}
	if _, err := decode(t, rowtest.Load(t, filepath.Join(folder, "encrypt_columns_and_footer.parquet.encrypted"))); !errors.Is(err, datafile.ErrEncrypted) {
		t.Errorf("encrypted file: got %v", err)
	}
}

func compareWithCSV(t *testing.T, file *rowtest.File, expected []byte) {
	want, err := csv.NewReader(bytes.NewReader(expected)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	rows, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, nil))
	if err != nil {
		t.Fatal(err)
	}
	got := make([][]string, len(rows))
	for i, row := range rows {
		got[i] = make([]string, len(row))
		for c, value := range row {
			if value != nil {
				got[i][c] = fmt.Sprint(value)
			}
		}
	}
	if diff := cmp.Diff(want[1:], got); diff != "" {
		t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

func TestWalkerAgreesWithParquetGo(t *testing.T) {
	for _, path := range filesIn(t, fixtures) {
		t.Run(filepath.Base(path), func(t *testing.T) { compareWithParquetGo(t, rowtest.Load(t, path)) })
	}
}

func compareWithParquetGo(t *testing.T, file *rowtest.File) {
	_, footer := footerBytes(file)
	var theirs format.FileMetaData
	var ours metadata
	if err := errors.Join(thrift.Unmarshal(new(thrift.CompactProtocol), footer, &theirs), ours.parse(footer, nil)); err != nil {
		t.Fatal(err)
	}
	const layout = "%d %d %d %d %d %x %x %x %x"
	want := []string{fmt.Sprint(theirs.CreatedBy, len(theirs.ColumnOrders))}
	got := []string{fmt.Sprint(string(ours.createdBy), len(ours.orders))}
	for _, group := range theirs.RowGroups {
		want = append(want, fmt.Sprint(group.NumRows, len(group.Columns)))
		for _, column := range group.Columns {
			m, s := column.MetaData, column.MetaData.Statistics
			want = append(want, fmt.Sprintf(layout, m.Type, m.Codec, m.NumValues, m.TotalCompressedSize, s.NullCount, s.MinValue, s.MaxValue, s.Min, s.Max))
		}
	}
	for g, group := range ours.groups {
		got = append(got, fmt.Sprint(group.rows, group.chunks))
		for _, k := range ours.chunks[g*group.chunks:][:group.chunks] {
			got = append(got, fmt.Sprintf(layout, k.physical, k.codec, k.values, k.size, max(k.nulls, 0), k.min, k.max, k.legacyMin, k.legacyMax))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-parquet-go +ours):\n%s", diff)
	}
}
