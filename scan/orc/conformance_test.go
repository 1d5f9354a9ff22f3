package orc

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

func conformanceFiles(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(rowtest.ConformanceDir(t, "orc"), "*.orc"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d files: %v", len(paths), err)
	}
	return paths
}

// The files without expected rows are compared with PyArrow in the lab.
func TestConformance(t *testing.T) {
	var d Decoder
	for _, path := range conformanceFiles(t) {
		name := strings.TrimSuffix(filepath.Base(path), ".orc")
		t.Run(name, func(t *testing.T) {
			f := rowtest.Load(t, path)
			var footer datafile.Footer
			err := d.Decode(t.Context(), f, f.Tail(), &footer)
			if name == "version1999" {
				if !errors.Is(err, datafile.ErrUnsupported) {
					t.Fatalf("got %v, want ErrUnsupported", err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if err := rowtest.CheckStats(&footer, new(Decoder).Rows(t.Context(), f, nil)); err != nil {
				t.Error(err)
			}
			expected, err := os.Open(filepath.Join(filepath.Dir(path), "expected", name+".jsn.gz"))
			if errors.Is(err, fs.ErrNotExist) {
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = expected.Close() }()
			compareWithDump(t, f, footer.Schema.Root, expected)
		})
	}
}

// compareWithDump checks f against the output of the C++ tool orc-contents.
func compareWithDump(t *testing.T, f datafile.File, root *datafile.Field, compressed io.Reader) {
	text, err := gzip.NewReader(compressed)
	if err != nil {
		t.Fatal(err)
	}
	dump := json.NewDecoder(text)
	dump.UseNumber()
	rows, err := rowtest.Collect(new(Decoder).Rows(t.Context(), f, nil))
	if err != nil {
		t.Fatal(err)
	}
	for i, row := range rows {
		var got, want any = row, nil
		if root.Kind != datafile.Struct {
			got = row[0]
		}
		if err := dump.Decode(&want); err != nil {
			t.Fatalf("row %d: %v", i, err)
		}
		if !matchesDump(root, got, want) {
			t.Fatalf("row %d:\n got %v\nwant %v", i, got, want)
		}
	}
	if dump.More() {
		t.Errorf("read only %d rows", len(rows))
	}
}

func matchesDump(f *datafile.Field, got, want any) bool {
	if got == nil || want == nil {
		return got == nil && want == nil
	}
	parts, _ := got.([]any)
	object, _ := want.(map[string]any)
	items, _ := want.([]any)
	switch f.Kind {
	case datafile.Struct:
		for i, child := range f.Children {
			if !matchesDump(child, parts[i], object[child.Name]) {
				return false
			}
		}
		return len(object) == len(parts)
	case datafile.List, datafile.Map:
		item := f.Children[0]
		if f.Kind == datafile.Map {
			item = &datafile.Field{Kind: datafile.Struct, Children: f.Children}
		}
		for i := range min(len(parts), len(items)) {
			if !matchesDump(item, parts[i], items[i]) {
				return false
			}
		}
		return len(parts) == len(items)
	case datafile.Union:
		branch := parts[0].(int64)
		return number(branch) == object["tag"] && matchesDump(f.Children[branch], parts[1], object["value"])
	case datafile.Binary:
		for i, b := range got.([]byte) {
			if i >= len(items) || number(int64(b)) != items[i] {
				return false
			}
		}
		return len(items) == len(got.([]byte))
	case datafile.Int:
		return number(got.(int64)) == want
	case datafile.Float:
		// The tool prints 7 digits of a float, and 14 of a double.
		tolerance := map[int]float64{32: 1e-6, 64: 1e-13}[f.Bits]
		w, err := want.(json.Number).Float64()
		return err == nil && math.Abs(got.(float64)-w) <= tolerance*math.Abs(w)
	case datafile.Decimal:
		text := got.(string)
		if f.Precision == 0 {
			// The tool cuts these after 6 digits.
			text = text[:len(text)-f.Scale+6]
		}
		g, _ := new(big.Rat).SetString(text)
		w, ok := new(big.Rat).SetString(want.(json.Number).String())
		return ok && g.Cmp(w) == 0
	case datafile.Date:
		return time.Unix(got.(int64)*86400, 0).UTC().Format(time.DateOnly) == want
	case datafile.Timestamp:
		w, err := time.Parse(time.DateTime, want.(string))
		return err == nil && w.Equal(got.(time.Time))
	default:
		return got == want
	}
}

func number(n int64) json.Number { return json.Number(strconv.FormatInt(n, 10)) }
