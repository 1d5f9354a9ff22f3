package delta

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/icelift/icelift/scan/datafile"
)

func TestSetRaisesTheProtocol(t *testing.T) {
	for settings, want := range map[string]string{
		"team=ops delta.appendOnly=true":  `{"minReaderVersion":1,"minWriterVersion":2}`,
		"delta.enableChangeDataFeed=TRUE": `{"minReaderVersion":1,"minWriterVersion":4}`,
		"delta.columnMapping.mode=name":   `{"minReaderVersion":2,"minWriterVersion":5}`,
		"delta.feature.allowColumnDefaults=supported delta.columnMapping.mode=name": `{"minReaderVersion":2,"minWriterVersion":7,` +
			`"writerFeatures":["appendOnly","invariants","allowColumnDefaults","columnMapping"]}`,
		"delta.columnMapping.mode=name delta.enableDeletionVectors=true": `{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["columnMapping","deletionVectors"],` +
			`"writerFeatures":["appendOnly","changeDataFeed","checkConstraints","columnMapping","generatedColumns","invariants","deletionVectors"]}`,
	} {
		c := NewCommit("TEST")
		for setting := range strings.FieldsSeq(settings) {
			key, value, _ := strings.Cut(setting, "=")
			if err := c.Set(key, value); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := json.Marshal(c.Protocol); string(got) != want {
			t.Errorf("%s: got %s", settings, got)
		}
	}
}

func TestCloneRefusesWhatItCannotKeep(t *testing.T) {
	s := &Snapshot{Location: "s3://b/t", Protocol: Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []string{"appendOnly", "novelty"}}}
	if _, err := s.Clone(); err == nil || !strings.Contains(err.Error(), "novelty") {
		t.Errorf("an unknown writer feature: got %v", err)
	}
	if _, _, err := s.CloneFile(&File{URI: "file:/home/rows.parquet"}); err == nil {
		t.Error("a table on S3 had a local file copied")
	}
}

func TestCloneGivesRowIDsUnlessTrackingIsSuspended(t *testing.T) {
	for suspended, want := range map[string]int{"false": 2, "TRUE": 0} {
		s := &Snapshot{Protocol: Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: []string{"domainMetadata", "rowTracking"}}}
		s.Metadata.Configuration = map[string]string{"delta.rowTrackingSuspended": suspended}
		c, err := s.Clone()
		var log strings.Builder
		if err == nil {
			err = c.Write(&log, func(add func(File) error) error {
				return add(File{Stats: `{"numRecords":7}`, BaseRowID: new(int64(40))})
			})
		}
		if got := strings.Count(log.String(), `"baseRowId":`) + strings.Count(log.String(), `rowIdHighWaterMark\":6`); err != nil || got != want {
			t.Errorf("suspended %s: %v\n%s", suspended, err, &log)
		}
	}
}

// Whatever a log names, the clone's copy is a plain file in its own folder, and its log finds it.
func FuzzCloneFile(f *testing.F) {
	for _, path := range []string{"p=a%253Ab/f+g.parquet", "../f", "%2E%2E/f", "_delta_log/00000000000000000000.json", "s3a://b/t/a%3Ab", "/t/_icelift/upgrade.json", "a%5C..%5Cf", "."} {
		f.Add(path, "ab")
		f.Add("f", path)
	}
	source, clone := &Snapshot{Location: "s3://b/t"}, &Snapshot{Location: "s3://b/clone"}
	id := uuid.MustParse("d2c639aa-8816-431a-aaf6-d3fe2512ff61")
	f.Fuzz(func(t *testing.T, path, prefix string) {
		file := File{Path: path, DeletionVector: &DeletionVector{StorageType: "u", PathOrInlineDV: prefix + encodeZ85(id[:])}}
		if source.locate(&file) != nil {
			return
		}
		cloned, copies, err := source.CloneFile(&file)
		if err != nil {
			return
		}
		if err := clone.locate(&cloned); err != nil || !strings.Contains(file.DeletionVector.URI, id.String()) {
			t.Fatal(err, file.DeletionVector.URI)
		}
		for i, uri := range []string{cloned.URI, cloned.DeletionVector.URI} {
			to := copies[i].To
			if uri != clone.Location+"/"+to || to == "" || strings.Contains("/"+to+"/", "/../") || strings.HasPrefix(to, LogFolder+"/") {
				t.Errorf("%q is copied to %q, and looked for at %q", copies[i].From, to, uri)
			}
		}
	})
}

func TestStatsEncloseTheValues(t *testing.T) {
	long := []byte(strings.Repeat("a", 63) + "éz")
	text := &datafile.Field{Kind: datafile.String}
	instant := &datafile.Field{Kind: datafile.Timestamp, Instant: true}
	for _, c := range []struct {
		field        *datafile.Field
		bound        datafile.Bound
		lower, upper string
	}{
		{text, datafile.Bound{Bytes: long}, `"` + string(long[:63]) + `"`, `"` + string(long[:63]) + "\U0010FFFF" + `"`},
		{text, datafile.Bound{Bytes: []byte("a\xff")}, `"a"`, ""},
		{instant, datafile.Bound{Int: -1}, `"1969-12-31T23:59:59.999Z"`, `"1970-01-01T00:00:00.000Z"`},
		{&datafile.Field{Kind: datafile.Date}, datafile.Bound{Int: -200_000}, "", ""},
		{&datafile.Field{Kind: datafile.Decimal, Scale: 3}, datafile.Bound{Bytes: []byte{0xfb}}, "-0.005", "-0.005"},
		{&datafile.Field{Kind: datafile.Float}, datafile.Bound{Float: 1}, "", ""},
	} {
		if lower, upper := string(statsBound(c.field, &c.bound, false)), string(statsBound(c.field, &c.bound, true)); lower != c.lower || upper != c.upper {
			t.Errorf("%+v: got %s and %s", c.bound, lower, upper)
		}
	}
}

func TestAnotherTablesPhysicalNamesAreNotMapped(t *testing.T) {
	c := NewCommit("CLONE")
	c.Metadata.SchemaString = `{"type":"struct","fields":[{"name":"a","type":"long","metadata":{"delta.columnMapping.physicalName":"col-1"}}]}`
	if err := c.Set(MappingProperty, "name"); err == nil {
		t.Error("the mapping was turned on, under which no file has the column")
	}
	c.Metadata.Configuration[MappingProperty] = "name"
	if err := c.Set(MappingProperty, "name"); err != nil {
		t.Errorf("a table that is mapped already: %v", err)
	}
}
