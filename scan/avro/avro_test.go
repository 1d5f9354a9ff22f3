package avro

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	twmb "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

const (
	fixtures = "../datafile/testdata/"
	testSync = "0123456789abcdef"
)

func long(values ...int64) string {
	var encoded []byte
	for _, v := range values {
		encoded = binary.AppendVarint(encoded, v)
	}
	return string(encoded)
}

func text(s string) string { return long(int64(len(s))) + s }

// header takes further metadata as keys and values in turn.
func header(schema string, metadata ...string) string {
	encoded := magic + long(int64(1+len(metadata)/2)) + text("avro.schema") + text(schema)
	for _, s := range metadata {
		encoded += text(s)
	}
	return encoded + long(0) + testSync
}

func block(rows int64, data string) string { return long(rows) + text(data) + testSync }

func fileOf(parts ...string) *rowtest.File {
	return &rowtest.File{Data: []byte(strings.Join(parts, ""))}
}

func decode(t testing.TB, file *rowtest.File) (*datafile.Footer, error) {
	var out datafile.Footer
	return &out, new(Decoder).Decode(t.Context(), file, file.Tail(), &out)
}

type event struct {
	ID    int64    `avro:"f0"`
	Name  *string  `avro:"f1"`
	Score float64  `avro:"f2"`
	Tags  []string `avro:"f3"`
}

func eventAt(i int) event {
	e := event{ID: int64(i) * 1_000_003, Score: float64(i) / 4, Tags: []string{"a", "bb", "ccc"}[:i%4]}
	if i%5 != 0 {
		e.Name = new(fmt.Sprint("name ", i))
	}
	return e
}

// events has another library write a file of many blocks.
func events(t testing.TB, count int) *rowtest.File {
	t.Helper()
	var buffer bytes.Buffer
	schema := twmb.MustParse(record(`"long"`, `["null","string"]`, `"double"`, `{"type":"array","items":"string"}`))
	w, err := ocf.NewWriter(&buffer, schema, ocf.WithCodec(ocf.SnappyCodec()))
	for i := 0; i < count && err == nil; i++ {
		err = w.Encode(new(eventAt(i)))
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return &rowtest.File{Data: buffer.Bytes()}
}

func TestManyBlocks(t *testing.T) {
	const count = 3*batchRows + 1
	file := events(t, count)
	if out, err := decode(t, file); err != nil || out.Rows != count || file.Reads != 1 {
		t.Fatalf("%d rows in %d reads: %v", out.Rows, file.Reads, err)
	}
	rows, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, []int{3, 1}))
	if err != nil || len(rows) != count {
		t.Fatalf("%d rows: %v", len(rows), err)
	}
	for i, row := range rows {
		e := eventAt(i)
		want := []any{e.Tags, nil}
		if e.Name != nil {
			want[1] = *e.Name
		}
		if fmt.Sprint(want) != fmt.Sprint(row) {
			t.Fatalf("row %d: got %v, want %v", i, row, want)
		}
	}
	if _, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, []int{4})); err == nil {
		t.Error("no error for a column that the file lacks")
	}
}

func TestDecoderReuse(t *testing.T) {
	var d Decoder
	var out datafile.Footer
	file := fileOf(header(record(`"int"`), "avro.codec", "zstandard", "writer.time.zone", "UTC"), block(2, "not decompressed"), block(3, "either"))
	allocations := testing.AllocsPerRun(5, func() {
		if err := d.Decode(t.Context(), file, file.Tail(), &out); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 || file.Reads != 0 || out.Rows != 5 {
		t.Errorf("%d rows after %v allocations and %d reads", out.Rows, allocations, file.Reads)
	}
}

func TestWriter(t *testing.T) {
	const spark = "org.apache.spark."
	var d Decoder // shared, to show that nothing carries over
	for marks, want := range map[string]datafile.Writer{
		"":                {},
		"avro.codec null": {},
		"writer.time.zone Asia/Tokyo writer.proleptic false": {Engine: datafile.Hive, Zone: "Asia/Tokyo", Calendar: datafile.Hybrid},
		"writer.proleptic true":                              {Engine: datafile.Hive, Calendar: datafile.Proleptic},
		spark + "version 2.4.8":                              {Engine: datafile.Spark, Calendar: datafile.Hybrid},
		spark + "version 3.0.0":                              {Engine: datafile.Spark, Calendar: datafile.Proleptic},
		spark + "version 3.5.5 " + spark + "legacyDateTime x " + spark + "timeZone UTC": {Engine: datafile.Spark, Zone: "UTC", Calendar: datafile.Hybrid},
	} {
		var out datafile.Footer
		file := fileOf(header(record(), strings.Fields(marks)...))
		want.Codec = "none"
		if err := d.Decode(t.Context(), file, file.Tail(), &out); err != nil || out.Writer != want {
			t.Errorf("%s: got %+v, %v", marks, out.Writer, err)
		}
	}
}

func TestValues(t *testing.T) {
	const ints = `{"type":"array","items":"int"}`
	point := `{"type":"record","name":"p","fields":[{"name":"x","type":"double"},{"name":"list","type":` + ints + `}]}`
	tests := []struct {
		name, schema, data string
		columns            []int
		want               [][]any
	}{
		{"enum", record(`{"type":"enum","name":"e","symbols":["A","BB"]}`), long(1, 0), nil, [][]any{{"BB"}, {"A"}}},
		{"union", record(`["int","null","string"]`), long(2) + text("s") + long(1, 0, 7), nil,
			[][]any{{[]any{int64(1), "s"}}, {nil}, {[]any{int64(0), int64(7)}}}},
		{"null record", record(`["null",` + point + `]`), long(0, 1) + "\x00\x00\x00\x00\x00\x00\xf8\x3f" + long(1, 4, 0), nil,
			[][]any{{nil}, {[]any{1.5, []any{int64(4)}}}}},
		{"sized blocks", record(ints), long(-2, 2, 5, 6, 1, 7, 0), nil, [][]any{{[]any{int64(5), int64(6), int64(7)}}}},
		{"skipped columns", record(ints, `["int","string"]`, `"boolean"`), long(-2, 2, 5, 6, 1, 7, 0, 1) + text("s") + "\x01", []int{2}, [][]any{{true}}},
		{"nanos", record(`{"type":"long","logicalType":"timestamp-nanos"}`), long(-1), nil, [][]any{{time.Unix(0, -1)}}},
		{"time", record(`{"type":"int","logicalType":"time-millis"}`), long(1500), nil, [][]any{{1500 * time.Millisecond}}},
		{"root that is no record", `"string"`, text("a") + text(""), nil, [][]any{{"a"}, {""}}},
		{"root that may be null", `["null",` + record(`"int"`) + `]`, long(0, 1, 9), nil, [][]any{{nil}, {int64(9)}}},
	}
	var reused Decoder
	for _, test := range tests {
		file := fileOf(header(test.schema), block(0, ""), block(int64(len(test.want)), test.data))
		got, err := rowtest.Collect(reused.Rows(t.Context(), file, test.columns))
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", test.name, err, diff)
		}
	}
}

func TestOnlyTheLastBlocksMayBeEmpty(t *testing.T) {
	start, one, empty := header(record(`"int"`)), block(1, long(1)), block(0, "")
	if footer, err := decode(t, fileOf(start, one, empty, empty)); err != nil || footer.Rows != 1 {
		t.Errorf("got %+v, %v", footer, err)
	}
	if _, err := decode(t, fileOf(start, one, empty, one)); !errors.Is(err, datafile.ErrUnsupported) {
		t.Errorf("got %v, want ErrUnsupported", err)
	}
}

func TestBadContainers(t *testing.T) {
	start := header(record(`"int"`))
	files := map[*rowtest.File]error{
		fileOf("PAR1", start[4:]):                                datafile.ErrCorrupt,
		fileOf(magic, long(0), testSync):                         datafile.ErrCorrupt,
		fileOf(start, long(1), text("\x02"), "fedcba9876543210"): datafile.ErrCorrupt,
		fileOf(start, block(-1, "")):                             datafile.ErrCorrupt,
		fileOf(start, long(1, -5), testSync):                     datafile.ErrCorrupt,
		fileOf(start, block(math.MaxInt64, ""), block(1, "")):    datafile.ErrCorrupt,
		fileOf(header(record(), "avro.codec", "unheard-of")):     datafile.ErrUnsupported,
	}
	whole := start + block(1, long(1))
	for n := range len(whole) {
		if n != len(start) {
			files[fileOf(whole[:n])] = datafile.ErrCorrupt
		}
	}
	var reused Decoder
	for file, want := range files {
		_, footerErr := decode(t, file)
		_, rowsErr := rowtest.Collect(reused.Rows(t.Context(), file, nil))
		if !errors.Is(footerErr, want) || !errors.Is(rowsErr, want) {
			t.Errorf("%q: got %v and %v, want %v", file.Data, footerErr, rowsErr, want)
		}
	}
}

func TestBadBlocks(t *testing.T) {
	one := func(typ, data string) *rowtest.File { return fileOf(header(record(typ)), block(1, data)) }
	longEnum := `{"type":"enum","name":"e","symbols":["` + strings.Repeat("A", 1<<20) + `"]}`
	manyEnums := record(append([]string{longEnum}, slices.Repeat([]string{`"e"`}, 1100)...)...)
	for file, want := range map[*rowtest.File]error{
		fileOf(header(manyEnums)):                                            datafile.ErrTooLarge,
		one(`"int"`, long(1, 2)):                                             datafile.ErrCorrupt,
		one(`"string"`, long(5)):                                             datafile.ErrCorrupt,
		one(`["null","int"]`, long(2)):                                       datafile.ErrCorrupt,
		one(`{"type":"array","items":"int"}`, long(1<<40)):                   datafile.ErrTooLarge,
		one(`{"type":"array","items":"null"}`, long(1<<40, 0)):               datafile.ErrTooLarge,
		one(`{"type":"long","logicalType":"timestamp-millis"}`, long(1<<62)): datafile.ErrUnsupported,
		fileOf(header(record(`"int"`), "avro.codec", "snappy"), block(1, "\x01\x00\x02"+"\x00\x00\x00\x00")): datafile.ErrCorrupt,
	} {
		if _, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, nil)); !errors.Is(err, want) {
			t.Errorf("%.200q: got %v, want %v", file.Data, err, want)
		}
	}
}

// shortStream is storage whose stream ends early, without an error.
type shortStream struct {
	*rowtest.File
	length int
}

func (s shortStream) Open(context.Context, int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(s.Data[:s.length])), nil
}

func TestShortStreamIsNoShortFile(t *testing.T) {
	file := fileOf(header(record(`"int"`)), block(1, long(1)), block(1, long(2)))
	for length := range file.Data {
		err := new(Decoder).Decode(t.Context(), shortStream{file, length}, nil, new(datafile.Footer))
		if !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, datafile.ErrCorrupt) {
			t.Fatalf("after %d bytes: got %v", length, err)
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range new(Decoder).Rows(ctx, events(t, 3*batchRows), nil) {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], context.Canceled) {
		t.Errorf("got %v", errs)
	}
}

func BenchmarkEvents(b *testing.B) {
	const count = 100_000
	file := events(b, count)
	b.Run("count", func(b *testing.B) {
		var d Decoder
		var out datafile.Footer
		b.SetBytes(file.Size())
		for b.Loop() {
			if err := d.Decode(b.Context(), file, file.Tail(), &out); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("rows", func(b *testing.B) {
		for b.Loop() {
			for _, err := range new(Decoder).Rows(b.Context(), file, nil) {
				if err != nil {
					b.Fatal(err)
				}
			}
		}
		b.ReportMetric(count*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
	})
}
