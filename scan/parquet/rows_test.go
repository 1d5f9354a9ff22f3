package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

func writeRows[T any](t testing.TB, count int, row func(int) T, options ...pq.WriterOption) *rowtest.File {
	t.Helper()
	rows := make([]T, count)
	for i := range rows {
		rows[i] = row(i)
	}
	var buffer bytes.Buffer
	if err := pq.Write(&buffer, rows, options...); err != nil {
		t.Fatal(err)
	}
	return &rowtest.File{Data: buffer.Bytes()}
}

type triple struct{ A, B, C int64 }

func triples(t testing.TB) *rowtest.File {
	return writeRows(t, 30_000, func(i int) triple { return triple{int64(i), int64(2 * i), int64(3 * i)} }, pq.MaxRowsPerRowGroup(10_000))
}

func TestRowsFetchesOnlyTheColumnsAskedFor(t *testing.T) {
	file := triples(t)
	sizes := mustDecode(t, file).Columns
	for _, test := range []struct {
		columns []int
		last    []any
		reads   int // besides the tail
	}{
		{nil, []any{int64(29_999), int64(59_998), int64(89_997)}, 1},
		{[]int{1}, []any{int64(59_998)}, 3},
		{[]int{1, 0}, []any{int64(59_998), int64(29_999)}, 3},
		{[]int{}, []any{}, 0},
	} {
		file.Reads, file.BytesRead = 0, 0
		rows, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, test.columns))
		if err != nil || len(rows) != 30_000 || !cmp.Equal(rows[len(rows)-1], test.last) {
			t.Fatalf("columns %v: %d rows, %v", test.columns, len(rows), err)
		}
		if limit := tailBytes + int64(len(test.last))*(sizes[0].Size+100); file.Reads != 1+test.reads || file.BytesRead > limit {
			t.Errorf("columns %v: %d reads of %d bytes, want %d of at most %d", test.columns, file.Reads, file.BytesRead, 1+test.reads, limit)
		}
	}
	for _, columns := range [][]int{{3}, {-1}, {0, 0}} {
		if _, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, columns)); err == nil {
			t.Errorf("columns %v: no error", columns)
		}
	}
}

func TestLargeRowGroupStreamsInPieces(t *testing.T) {
	type row struct {
		ID    int64
		Plain string `parquet:",plain"`
		Long  string `parquet:",dict"`
	}
	const count, width = 2000, 20_000
	text := strings.Repeat("0123456789", width/10+1)
	file := writeRows(t, count, func(i int) row { return row{int64(i), text[i%10:][:width], text[i%7:][:width]} })
	if file.Size() < fetchBytes {
		t.Fatalf("the file has only %d bytes", file.Size())
	}
	i := 0
	for batch, err := range new(Decoder).Rows(t.Context(), file, nil) {
		if err != nil {
			t.Fatal(err)
		}
		c := batch.Columns
		if size := len(c[1].Bytes) + len(c[2].Bytes); size > batchBytes {
			t.Fatalf("a batch of %d bytes", size)
		}
		for j := range batch.Rows {
			if c[0].Ints[j] != int64(i) || string(c[1].BytesAt(j)) != text[i%10:][:width] || string(c[2].BytesAt(j)) != text[i%7:][:width] {
				t.Fatalf("row %d differs", i)
			}
			i++
		}
	}
	if i != count || file.Reads < 5 || file.Reads > 10 || file.BytesRead > file.Size()+tailBytes {
		t.Errorf("%d rows in %d reads of %d bytes", i, file.Reads, file.BytesRead)
	}
}

func TestRowsStops(t *testing.T) {
	file := triples(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range new(Decoder).Rows(ctx, file, nil) {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], context.Canceled) {
		t.Errorf("after cancelling: %v", errs)
	}
	for range new(Decoder).Rows(t.Context(), file, nil) {
		break // the runtime panics if Rows goes on
	}
	file.Reads, file.Err, file.FailAfter = 0, errors.New("storage is down"), 1
	if _, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, nil)); !errors.Is(err, file.Err) || errors.Is(err, datafile.ErrCorrupt) {
		t.Errorf("got %v, want the storage's error", err)
	}
}

func TestDamagedPageIsNamed(t *testing.T) {
	file := triples(t)
	file.Data[100_000] ^= 1
	if _, err := rowtest.Collect(new(Decoder).Rows(t.Context(), file, nil)); !errors.Is(err, datafile.ErrCorrupt) || !strings.Contains(err.Error(), "column B of row group 0") {
		t.Errorf("got %v", err)
	}
}

// testPage is a version 1 data page. stored is its body once compressed.
type testPage struct {
	values           int32
	body, stored     string
	levels, encoding format.Encoding
}

// pagedFile builds a file of one column and one row group.
func pagedFile(t testing.TB, schema string, codec int32, rows int64, pages ...testPage) *rowtest.File {
	footer := newFooter(schemaOf(schema), nil)
	column := &footer.Groups[0].Chunks[0].Column
	footer.Groups[0].Rows, column.Values, column.Codec = rows, 0, codec
	data := []byte(magic)
	for _, p := range pages {
		if codec == codecNone {
			p.stored = p.body
		}
		data = append(append(data, marshal(t, &format.PageHeader{
			UncompressedPageSize: int32(len(p.body)), CompressedPageSize: int32(len(p.stored)),
			DataPageHeader: thrift.New(format.DataPageHeader{NumValues: p.values, Encoding: p.encoding, DefinitionLevelEncoding: p.levels, RepetitionLevelEncoding: p.levels}),
		})...), p.stored...)
		column.Values += int64(p.values)
	}
	column.Size = int64(len(data) - len(magic))
	return footer.file(t, data)
}

// runs encodes levels as runs of one, behind their length.
func runs(levels ...byte) string {
	encoded := []byte(i32(int32(2 * len(levels))))
	for _, level := range levels {
		encoded = append(encoded, 2, level)
	}
	return string(encoded)
}

func TestUnusualPages(t *testing.T) {
	const list, number = "repeated INT32 c", "required INT32 c"
	page := func(values int32, body string) testPage {
		return testPage{values: values, body: body, levels: format.RLE}
	}
	size := func(n uint32) string { return string(binary.BigEndian.AppendUint32(nil, n)) }
	lzo := func(literal string) string { return string(rune(17+len(literal))) + literal + "\x11\x00\x00" }
	// A run of one delta-encoded number has only a header: 128 values in 4 miniblocks, 1, and the number.
	shared := func(prefix byte, suffix string) testPage {
		const one = "\x80\x01\x04\x01"
		return testPage{values: 1, body: one + string(2*prefix) + one + string(byte(2*len(suffix))) + suffix, encoding: format.DeltaByteArray}
	}
	endless := i32(6) + "\xfe\xff\xff\xff\x0f"
	tests := []struct {
		name string
		file *rowtest.File
		want string
		err  error
	}{
		{name: "row across pages", want: "[[[1 2 3]] [[]]]", file: pagedFile(t, list, codecNone, 2,
			page(2, runs(0, 1)+runs(1, 1)+i32(1)+i32(2)), page(0, ""), page(2, runs(1, 0)+runs(1, 0)+i32(3)))},
		{name: "bit-packed levels", want: "[[7] [<nil>] [8]]", file: pagedFile(t, "optional INT32 c", codecNone, 3,
			testPage{values: 3, body: "\xa0" + i32(7) + i32(8), levels: format.BitPacked})},
		{name: "LZO frame of two blocks", want: "[[7] [8]]", file: pagedFile(t, number, codecLZO, 2,
			testPage{values: 2, body: i32(7) + i32(8), stored: size(8) + size(8) + lzo(i32(7)) + size(8) + lzo(i32(8))})},
		{name: "bare LZ4", want: "[[7]]", file: pagedFile(t, number, codecHadoopLZ4, 1, testPage{values: 1, body: i32(7), stored: "\x40" + i32(7)})},
		{name: "PARQUET-246", want: "[[abc] [abd]]", file: pagedFile(t, "required BYTE_ARRAY:UTF8 c", codecNone, 2, shared(0, "abc"), shared(2, "d"))},
		{name: "prefix of nothing", err: datafile.ErrCorrupt, file: pagedFile(t, "required BYTE_ARRAY:UTF8 c", codecNone, 1, shared(2, "d"))},
		{name: "short page", err: datafile.ErrCorrupt, file: pagedFile(t, number, codecNone, 2, page(2, i32(1)))},
		{name: "extra rows", err: datafile.ErrCorrupt, file: pagedFile(t, number, codecNone, 1, page(2, i32(1)+i32(2)))},
		{name: "missing rows", err: datafile.ErrCorrupt, file: pagedFile(t, list, codecNone, 2, page(2, runs(0, 1)+runs(1, 1)+i32(1)+i32(2)))},
		{name: "start in mid-row", err: datafile.ErrCorrupt, file: pagedFile(t, list, codecNone, 1, page(2, runs(1, 0)+runs(1, 1)+i32(1)+i32(2)))},
		{name: "level too high", err: datafile.ErrCorrupt, file: pagedFile(t, list, codecNone, 1, page(1, runs(0)+runs(2)+i32(1)))},
		{name: "endless run", want: "[[<nil>]]", file: pagedFile(t, "optional INT32 c", codecNone, 1, page(1, endless+"\x00"))},
		{name: "millis overflow", err: datafile.ErrUnsupported, file: pagedFile(t, "required INT64:TIMESTAMP_MILLIS c", codecNone, 1, page(1, i64(1<<62)))},
	}
	var reused Decoder
	for _, test := range tests {
		rows, err := rowtest.Collect(reused.Rows(t.Context(), test.file, nil))
		if !errors.Is(err, test.err) || err == nil && fmt.Sprint(rows) != test.want {
			t.Errorf("%s: got %v, %v", test.name, rows, err)
		}
	}
}

func TestDeltasCannotOutnumberTheirPage(t *testing.T) {
	// Headers: 65,536 values in a block, one miniblock, a count and a first value.
	const one, million = "\x80\x80\x04\x01" + "\x01\x00", "\x80\x80\x04\x01" + "\xc0\x84\x3d\x00"
	blocks := strings.Repeat("\x00\x00", 16)
	for _, data := range []string{million + blocks + one, one + million + blocks} {
		_, err := new(transcoder).toPlain(&node{physical: typeByteArray}, encodingDeltaBytes, []byte(data), 1)
		if !errors.Is(err, datafile.ErrCorrupt) || !strings.Contains(err.Error(), "1000000 deltas") {
			t.Errorf("got %v", err)
		}
	}
}

func TestEarlyJavaChunksAreLongerThanTheySay(t *testing.T) {
	file := pagedFile(t, "required INT32 c", codecNone, 4, testPage{values: 4, body: strings.Repeat(i32(7), 4)})
	var reused Decoder
	for createdBy, want := range map[string]error{"parquet-mr version 1.2.8": nil, currentJava: datafile.ErrCorrupt} {
		changed := editFooter(t, file, func(f *testFooter) {
			f.CreatedBy = createdBy
			f.Groups[0].Chunks[0].Column.Size -= 10
		})
		if rows, err := rowtest.Collect(reused.Rows(t.Context(), changed, nil)); !errors.Is(err, want) || err == nil && !slices.Equal(rows[3], []any{int64(7)}) {
			t.Errorf("%s: got %v, %v", createdBy, rows, err)
		}
	}
}
