package orc

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

// sampleText reads every nth row of a file in the text form of the lab's engines.
func sampleText(t testing.TB, f *rowtest.File, n int) [][]string {
	t.Helper()
	var rows [][]string
	i := 0
	for batch, err := range new(Decoder).Rows(t.Context(), f, nil) {
		if err != nil {
			t.Fatal(err)
		}
		for ; i < batch.Rows; i += n {
			row := make([]string, len(batch.Columns))
			for c := range batch.Columns {
				v := &batch.Columns[c]
				row[c] = cellText(v.Field, rowtest.Value(v, i), true)
			}
			rows = append(rows, row)
		}
		i -= batch.Rows
	}
	return rows
}

func compareRows(t *testing.T, got, want [][]string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("read %d rows, want %d", len(got), len(want))
	}
	for i := range got {
		if len(got[i]) != len(want[i]) {
			t.Fatalf("row %d has %d columns, want %d", i, len(got[i]), len(want[i]))
		}
		for c := range got[i] {
			if got[i][c] != want[i][c] {
				t.Fatalf("row %d, column %d:\n got %.300q\nwant %.300q", i, c, got[i][c], want[i][c])
			}
		}
	}
}

func cellText(f *datafile.Field, value any, top bool) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return hex.EncodeToString(v)
	case time.Time:
		return v.Format("2006-01-02 15:04:05.000000")
	case float64:
		return floatCell(v)
	case []any:
		return containerCell(f, v)
	case string:
		if v = string([]rune(v)); f.Kind == datafile.Decimal || top && v != "NULL" && !strings.HasPrefix(v, `"`) {
			return v
		}
		return `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\x00", `\u0000`).Replace(v) + `"`
	}
	if f.Kind == datafile.Date {
		return time.Unix(value.(int64)*86400, 0).UTC().Format(time.DateOnly)
	}
	return fmt.Sprint(value)
}

func floatCell(v float64) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return "NaN"
	case math.IsInf(v, 0):
		return strings.TrimPrefix(fmt.Sprint(v), "+") + "inity"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(v, 'e', -1, 64)
	case v == math.Trunc(v):
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

func containerCell(f *datafile.Field, values []any) string {
	parts := make([]string, len(values))
	for i, v := range values {
		switch f.Kind {
		case datafile.Map:
			// The NUL makes entries sort by their keys alone.
			entry := v.([]any)
			parts[i] = cellText(f.Children[0], entry[0], false) + "\x00" + cellText(f.Children[1], entry[1], false)
		case datafile.List:
			parts[i] = cellText(f.Children[0], v, false)
		default:
			parts[i] = cellText(f.Children[i], v, false)
		}
	}
	switch f.Kind {
	case datafile.Map:
		slices.Sort(parts)
		return "{" + strings.ReplaceAll(strings.Join(parts, ", "), "\x00", ": ") + "}"
	case datafile.List:
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// checkFile compares a file from a current writer with the rows that an engine
// read from it. Its statistics must be sound, and not sound by being absent.
func checkFile(t *testing.T, f *rowtest.File, want [][]string) *datafile.Footer {
	t.Helper()
	compareRows(t, sampleText(t, f, 1), want)
	footer := decode(t, f)
	if err := rowtest.CheckStats(footer, new(Decoder).Rows(t.Context(), f, nil)); err != nil {
		t.Error(err)
	}
	var visit func(field *datafile.Field, depth int)
	visit = func(field *datafile.Field, depth int) {
		// Arrow miscounts below nested structs.
		if field.Kind == datafile.Struct && (depth < 2 || !strings.Contains(footer.Writer.Library, "C++")) {
			for _, child := range field.Children {
				visit(child, depth+1)
			}
		}
		if field.Leaf < 0 {
			return
		}
		s := footer.Columns[field.Leaf]
		bounded := slices.Contains([]datafile.Kind{
			datafile.Boolean, datafile.Int, datafile.Decimal, datafile.Date, datafile.Timestamp,
		}, field.Kind)
		if footer.Writer.Engine == datafile.Trino && field.Bits == 8 {
			bounded = false // it writes none
		}
		if s.Nulls == datafile.Unproven || bounded && s.Nulls < footer.Rows && (!s.HasMin || !s.HasMax) {
			t.Errorf("%s %s lacks statistics: %+v", field.Name, field.Stored, s)
		}
	}
	visit(footer.Schema.Root, 0)
	return footer
}

func decode(t testing.TB, f *rowtest.File) *datafile.Footer {
	t.Helper()
	var footer datafile.Footer
	if err := new(Decoder).Decode(t.Context(), f, f.Tail(), &footer); err != nil {
		t.Fatal(err)
	}
	return &footer
}
