package orc

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/internal/rowtest"
)

// fixtures returns the files that real writers left in testdata, by name. To
// write them again:
//
//	go test -tags lab -run 'TestLab(Random|Writer)' -update -seed 41
func fixtures(t testing.TB) map[string]*rowtest.File {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.orc")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d fixtures: %v", len(paths), err)
	}
	files := map[string]*rowtest.File{}
	for _, path := range paths {
		files[strings.TrimSuffix(filepath.Base(path), ".orc")] = rowtest.Load(t, path)
	}
	return files
}

func TestFixtures(t *testing.T) {
	type kind struct {
		engine   datafile.Engine
		calendar datafile.Calendar
		codec    string
	}
	writers := map[string]kind{
		"arrow-zstd":       {datafile.UnknownEngine, datafile.Proleptic, "zstd"},
		"spark-snappy":     {datafile.Spark, datafile.Hybrid, "snappy"},
		"spark-0.11":       {datafile.Spark, datafile.Hybrid, "lzo"},
		"hive-zlib":        {datafile.UnknownEngine, datafile.Hybrid, "zlib"},
		"trino-lz4":        {datafile.Trino, datafile.Proleptic, "lz4"},
		"java-los_angeles": {datafile.UnknownEngine, datafile.Hybrid, "zlib"},
		"java-shanghai":    {datafile.UnknownEngine, datafile.Hybrid, "zlib"},
	}
	for name, f := range fixtures(t) {
		t.Run(name, func(t *testing.T) {
			text, err := gzip.NewReader(bytes.NewReader(rowtest.Load(t, "testdata/"+name+".json.gz").Data))
			if err != nil {
				t.Fatal(err)
			}
			var want [][]string
			if err := json.NewDecoder(text).Decode(&want); err != nil {
				t.Fatal(err)
			}
			w := checkFile(t, f, want).Writer
			if got := (kind{w.Engine, w.Calendar, w.Codec}); got != writers[name] {
				t.Errorf("writer is %+v, want %+v", got, writers[name])
			}
		})
	}
}

func collect(t *testing.T, batches iter.Seq2[*datafile.Batch, error]) [][]any {
	t.Helper()
	rows, err := rowtest.Collect(batches)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// The bytes are the examples of the specification.
func TestRunLengthEncodings(t *testing.T) {
	countdown, patched := make([]int64, 100), []int64{2030, 2000, 2020, 1000000}
	for i := range countdown {
		countdown[i] = int64(100 - i)
	}
	for v := int64(2040); v <= 2190; v += 10 {
		patched = append(patched, v)
	}
	tests := []struct {
		format intFormat
		stored string
		want   []int64
	}{
		{formatBytes, "\x61\x00", make([]int64, 100)},
		{formatBytes, "\xfe\x44\x45", []int64{0x44, 0x45}},
		{formatV1, "\x61\xff\x64", countdown},
		{formatV1, "\xfb\x02\x03\x06\x07\x0b", []int64{2, 3, 6, 7, 11}},
		{formatV2, "\x0a\x27\x10", slices.Repeat([]int64{10000}, 5)},
		{formatV2, "\x5e\x03\x5c\xa1\xab\x1e\xde\xad\xbe\xef", []int64{23713, 43806, 57005, 48879}},
		{formatV2, "\x8e\x13\x2b\x21\x07\xd0\x1e\x00\x14\x70\x28\x32\x3c\x46\x50\x5a\x64\x6e\x78\x82\x8c\x96\xa0\xaa\xb4\xbe\xfc\xe8", patched},
		{formatV2, "\xc6\x09\x02\x02\x22\x42\x42\x46", []int64{2, 3, 5, 7, 11, 13, 17, 19, 23, 29}},
	}
	for _, tt := range tests {
		for cut := range len(tt.stored) {
			runs := intRuns{format: tt.format}
			runs.reader, runs.stored = &reader{decoder: new(Decoder), bufferRoom: 100}, []byte(tt.stored[:len(tt.stored)-cut])
			got, err := runs.read(nil, len(tt.want))
			if cut == 0 && (err != nil || !slices.Equal(got, tt.want)) || cut > 0 && !errors.Is(err, datafile.ErrCorrupt) {
				t.Errorf("%x less %d bytes: got %v, %v", tt.stored, cut, got, err)
			}
		}
	}
}

// signedV1 and unsignedV1 encode literals.
func signedV1(values ...int64) []byte {
	b := []byte{byte(-len(values))}
	for _, v := range values {
		b = binary.AppendVarint(b, v)
	}
	return b
}

func unsignedV1(values ...uint64) []byte {
	b := []byte{byte(-len(values))}
	for _, v := range values {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

func timestampIn(zone string, kind typeKind, seconds int64, fraction uint64) testFile {
	f := oneColumn(typeOf(kind), 1, map[uint64][]byte{streamData: signedV1(seconds), streamSecondary: unsignedV1(fraction)})
	f.zone = zone
	return f
}

func TestRareValues(t *testing.T) {
	at := func(text string) []any {
		v, err := time.Parse(time.DateTime, text)
		if err != nil {
			t.Fatal(err)
		}
		return []any{v}
	}
	const july, epoch = 181 * 86400, -1_420_070_400
	tests := []struct {
		name string
		file testFile
		want []any
	}{
		{"summer time", timestampIn("PST", kindTimestamp, july, 123456789<<3), at("2015-07-01 01:00:00.123456789")},
		{"instant", timestampIn("PST", kindInstant, july, 5<<3|7), at("2015-07-01 00:00:00.5")},
		{"no zone", timestampIn("", kindTimestamp, july, 0), at("2015-07-01 00:00:00")},
		{"fixed zone", timestampIn("GMT+08:00", kindTimestamp, epoch+3600, 5<<3|7), at("1970-01-01 00:59:59.5")},
		{"nanos before 1970", timestampIn("UTC", kindTimestamp, epoch-2, 7<<3), at("1969-12-31 23:59:58.000000007")},
		{"decimals of other scales", oneColumn(decimalOf(5, 1), 4, map[uint64][]byte{
			streamData: signedV1(7, 125, -125, -124)[1:], streamSecondary: signedV1(-1, 2, 2, 2),
		}), []any{"70.0", "1.3", "-1.3", "-1.2"}},
		{"padding", oneColumn(typeOf(kindChar).num(4, 3), 1, map[uint64][]byte{
			streamData: []byte("a  "), streamLength: unsignedV1(3),
		}), []any{"a  "}},
		{"root that is no struct", testFile{rows: 2, types: []pb{typeOf(kindInt)}, streams: []testStream{
			{0, streamData, signedV1(4, -4)},
		}}, []any{int64(4), int64(-4)}},
		{"union", testFile{
			rows: 4, types: []pb{typeOf(kindStruct, 1), typeOf(kindUnion, 2, 3), typeOf(kindInt), typeOf(kindBoolean)},
			streams: []testStream{
				{1, streamPresent, []byte{0xff, 0b1011_0000}}, {1, streamData, []byte{0xfd, 0, 1, 0}},
				{2, streamPresent, []byte{0xff, 0b0100_0000}}, {2, streamData, signedV1(9)}, {3, streamData, []byte{0xff, 0x80}},
			},
		}, []any{[]any{int64(0), nil}, nil, []any{int64(1), true}, []any{int64(0), int64(9)}}},
	}
	var reused Decoder
	for _, tt := range tests {
		got := slices.Concat(collect(t, reused.Rows(t.Context(), tt.file.build(), nil))...)
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s: %s", tt.name, diff)
		}
	}
}

// No writer in the lab has Brotli. The chunks are tiny, so values straddle them.
func TestBrotliChunks(t *testing.T) {
	f := oneColumn(typeOf(kindString), 2, map[uint64][]byte{streamData: []byte("hello, world"), streamLength: unsignedV1(7, 5)})
	f.postscript = pb{}.num(2, 6)
	f.compress = func(plain []byte) (stored []byte) {
		for part := range slices.Chunk(plain, 2) {
			var chunk bytes.Buffer
			w := brotli.NewWriterLevel(&chunk, 0)
			if _, err := w.Write(part); err != nil || w.Close() != nil {
				t.Fatal("compression failed", err)
			}
			stored = append(append(stored, byte(2*chunk.Len()), 0, 0), chunk.Bytes()...)
		}
		return stored
	}
	if diff := cmp.Diff([][]any{{"hello, "}, {"world"}}, collect(t, new(Decoder).Rows(t.Context(), f.build(), nil))); diff != "" {
		t.Error(diff)
	}
}

func TestBadRows(t *testing.T) {
	type streams = map[uint64][]byte
	encoded := func(f testFile, kind, dictionarySize uint64) testFile {
		f.encodings = map[int]pb{1: pb{}.num(1, kind).num(2, dictionarySize)}
		return f
	}
	parent := func(kind typeKind, s streams) testFile {
		f := oneColumn(typeOf(kind, 2), 1, s)
		f.types = append(f.types, typeOf(kindInt))
		return f
	}
	word := oneColumn(typeOf(kindString), 1, streams{streamData: unsignedV1(1), streamLength: unsignedV1(1), streamDictionaryData: {'a'}})
	tests := []struct {
		name string
		file testFile
		want error
	}{
		{"no stream", oneColumn(typeOf(kindDouble), 1, nil), datafile.ErrCorrupt},
		{"too few values", oneColumn(typeOf(kindInt), 3, streams{streamData: signedV1(1, 2)}), datafile.ErrCorrupt},
		{"short string", oneColumn(typeOf(kindString), 1, streams{streamLength: unsignedV1(1 << 29)}), datafile.ErrCorrupt},
		{"long string", oneColumn(typeOf(kindString), 1, streams{streamLength: unsignedV1(1 << 63)}), datafile.ErrTooLarge},
		{"long list", parent(kindList, streams{streamLength: unsignedV1(1 << 30)}), datafile.ErrTooLarge},
		{"no such branch", parent(kindUnion, streams{streamData: {0xff, 1}}), datafile.ErrCorrupt},
		{"no such entry", encoded(word, encodingDictionary, 1), datafile.ErrCorrupt},
		{"huge dictionary", encoded(word, encodingDictionary, 1<<31), datafile.ErrTooLarge},
		{"new encoding", encoded(word, 4, 0), datafile.ErrUnsupported},
		{"new type", oneColumn(typeOf(99), 1, nil), datafile.ErrUnsupported},
		{"unknown zone", timestampIn("Mars/Olympus", kindTimestamp, 0, 0), datafile.ErrUnsupported},
		{"host's zone", timestampIn("Local", kindTimestamp, 0, 0), datafile.ErrUnsupported},
		{"far future", timestampIn("UTC", kindTimestamp, 1<<62, 0), datafile.ErrUnsupported},
		{"long fraction", timestampIn("UTC", kindTimestamp, 0, 10<<3|7), datafile.ErrCorrupt},
		{"long decimal", oneColumn(decimalOf(38, 0), 1, streams{
			streamData: append(bytes.Repeat([]byte{0xff}, 19), 1), streamSecondary: signedV1(0),
		}), datafile.ErrCorrupt},
	}
	var reused Decoder
	for _, tt := range tests {
		_, err := rowtest.Collect(reused.Rows(t.Context(), tt.file.build(), nil))
		if !errors.Is(err, tt.want) || !strings.Contains(err.Error(), `stripe 0: column "a`) {
			t.Errorf("%s: got %v, want %v with the column's name", tt.name, err, tt.want)
		}
	}
}

// pastTail moves a file's stripes out of the tail that a reader holds.
func pastTail(t *testing.T, f *rowtest.File) *rowtest.File {
	var d Decoder
	if _, err := d.load(t.Context(), f, f.Tail()); err != nil {
		t.Fatal(err)
	}
	end := int(d.stripes[len(d.stripes)-1].end())
	return &rowtest.File{Data: slices.Insert(slices.Clone(f.Data), end, make([]byte, tailBytes)...)}
}

func TestChosenColumnsInLittleMemory(t *testing.T) {
	for name, f := range fixtures(t) {
		f = pastTail(t, f)
		all := collect(t, new(Decoder).Rows(t.Context(), f, nil))
		last := len(all[0]) - 1
		every := make([]int, last+1)
		for i := range every {
			every[i] = i
		}
		for _, columns := range [][]int{every, {last, 0, last}, {}} {
			want := make([][]any, len(all))
			for i, row := range all {
				for _, c := range columns {
					want[i] = append(want[i], row[c])
				}
			}
			for _, l := range []limits{defaultLimits, {64, 1, 1 << 20}, {2000, 50, 1 << 20}} {
				got := collect(t, new(Decoder).rowsWithin(t.Context(), f, columns, l))
				if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("%s, columns %v, limits %v: %s", name, columns, l, diff)
				}
			}
		}
		if _, err := rowtest.Collect(new(Decoder).Rows(t.Context(), f, []int{last + 1})); err == nil {
			t.Errorf("%s: read a column that is not there", name)
		}
	}
}

// doubles is a table of three columns of 1 MiB each.
func doubles() *rowtest.File {
	f := testFile{rows: 1 << 17, types: []pb{typeOf(kindStruct, 1, 2, 3)}}
	for column := range uint64(3) {
		f.types = append(f.types, typeOf(kindDouble))
		f.streams = append(f.streams, testStream{column + 1, streamData, make([]byte, 1<<20)})
	}
	return f.build()
}

func drain(batches iter.Seq2[*datafile.Batch, error]) (rows int, err error) {
	for batch, err := range batches {
		if err != nil {
			return rows, err
		}
		rows += batch.Rows
	}
	return rows, nil
}

func TestReads(t *testing.T) {
	small := limits{fetch: 1 << 20, minRead: 1 << 10, decoded: 1 << 20}
	tests := []struct {
		columns []int
		limits  limits
		// After the tail.
		reads, mebibytes int
	}{
		{nil, defaultLimits, 1, 3},
		{[]int{1}, defaultLimits, 1, 1},
		{[]int{1, 0}, defaultLimits, 1, 2},
		{[]int{0, 2}, defaultLimits, 2, 2},
		{[]int{}, defaultLimits, 0, 0},
		{nil, small, 9, 3},
	}
	for _, tt := range tests {
		f := doubles()
		rows, err := drain(new(Decoder).rowsWithin(t.Context(), f, tt.columns, tt.limits))
		if err != nil || rows != 1<<17 || f.Reads != 1+tt.reads || int(f.BytesRead>>20) != tt.mebibytes {
			t.Errorf("columns %v: %d rows, %d reads, %d bytes, %v", tt.columns, rows, f.Reads, f.BytesRead, err)
		}
		for n := range f.Reads {
			broken := &rowtest.File{Data: f.Data, Err: errors.New("connection reset"), FailAfter: n}
			_, err := drain(new(Decoder).rowsWithin(t.Context(), broken, tt.columns, tt.limits))
			if !errors.Is(err, broken.Err) || errors.Is(err, datafile.ErrCorrupt) {
				t.Errorf("columns %v, failing after %d reads: got %v", tt.columns, n, err)
			}
		}
	}
}

func TestChunksOfAllStreamsShareALimit(t *testing.T) {
	l := defaultLimits
	l.decoded = 2 * plainStep
	if _, err := drain(new(Decoder).rowsWithin(t.Context(), doubles(), nil, l)); !errors.Is(err, datafile.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestStopping(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range new(Decoder).Rows(ctx, doubles(), nil) {
		errs = append(errs, err)
		cancel()
	}
	if !slices.Equal(errs, []error{nil, context.Canceled}) {
		t.Errorf("got %v, want one batch and the cancellation", errs)
	}
}

func TestBatchesShrinkForLongRows(t *testing.T) {
	const rows, length = 1300, 100_000
	repeated := func(value uint64) []byte { return bytes.Repeat(binary.AppendUvarint([]byte{127, 0}, value), rows/130) }
	f := oneColumn(typeOf(kindString), rows, map[uint64][]byte{
		streamData: repeated(0), streamLength: unsignedV1(length), streamDictionaryData: make([]byte, length),
	})
	f.encodings = map[int]pb{1: pb{}.num(1, encodingDictionary).num(2, 1)}
	l := defaultLimits
	l.decoded = batchBytes
	if n, err := drain(new(Decoder).rowsWithin(t.Context(), f.build(), nil, l)); n != rows || err != nil {
		t.Errorf("read %d rows: %v", n, err)
	}
}
