package judge

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/icelift/icelift/iceberg/internal/manifest"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
)

const firstPartitionFieldID = 1000

// Spec returns the identity spec over the source's keys, for a new table.
func (j *Judge) Spec() iceberg.PartitionSpec {
	j.mu.RLock()
	defer j.mu.RUnlock()
	fields := make([]iceberg.PartitionField, len(j.keys))
	for i, key := range j.keys {
		fields[i] = iceberg.PartitionField{
			SourceIDs: []int{key.id}, FieldID: firstPartitionFieldID + i, Name: key.name, Transform: iceberg.IdentityTransform{},
		}
	}
	return WithDistinctNames(iceberg.NewPartitionSpec(fields...), iceberg.NewSchema(0, j.root.fields()...))
}

// WithDistinctNames renames the partition fields whose names Java would spell alike in
// Avro, such as a-b and a_x2Db. It could read no manifest of such a spec.
func WithDistinctNames(spec iceberg.PartitionSpec, schema *iceberg.Schema) iceberg.PartitionSpec {
	var fields []iceberg.PartitionField
	taken := map[string]bool{}
	for _, field := range spec.Fields() {
		for name, n, isColumn := field.Name, 2, false; taken[manifest.AvroName(field.Name)] || isColumn; n++ {
			field.Name = fmt.Sprintf("%s_%d", name, n)
			_, isColumn = schema.FindFieldByNameCaseInsensitive(field.Name)
		}
		taken[manifest.AvroName(field.Name)] = true
		fields = append(fields, field)
	}
	return iceberg.NewPartitionSpecID(spec.ID(), fields...)
}

// Unpartition notes the keys that the target takes as plain columns, or not at all.
// Call it before Tuple.
func (j *Judge) Unpartition(plain func(key string) bool) {
	j.unpartitioned = map[*column]bool{}
	for _, key := range j.keys {
		j.unpartitioned[key] = plain(key.name)
	}
}

// Arrangement gives, for each field of a spec, the source's key that fills it.
// It is -1 for a field that format version 1 keeps, as void, after it is dropped.
type Arrangement []int

// Arrange reports whether a spec partitions by exactly the source's keys.
func (j *Judge) Arrange(spec iceberg.PartitionSpec) (Arrangement, bool) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	arrangement, used := Arrangement{}, 0
	for _, field := range spec.Fields() {
		key := slices.IndexFunc(j.keys, func(c *column) bool { return c.id == field.SourceID() })
		switch field.Transform.(type) {
		case iceberg.VoidTransform:
			key = -1
		case iceberg.IdentityTransform:
			if used++; key < 0 {
				return nil, false
			}
		default:
			return nil, false
		}
		arrangement = append(arrangement, key)
	}
	return arrangement, used == len(j.keys)
}

// Tuple returns a partition's values, parsed by their declared types.
func (j *Judge) Tuple(p *scan.Partition, arrangement Arrangement, report *finding.Report) manifest.Tuple {
	tuple := make(manifest.Tuple, len(arrangement))
	if len(p.Values) != len(j.keys) {
		report.AddFile(finding.Finding{Code: finding.InvalidSchema, Message: "partitions do not have one value for each key"}, p.Folder)
		return tuple
	}
	for i, key := range arrangement {
		if key < 0 {
			continue
		}
		c, text := j.keys[key], p.Values[key]
		problem := func(code finding.Code, message string) {
			report.AddFile(finding.Finding{Code: code, Column: c.path, Message: message}, p.Folder)
		}
		if text == metastore.DefaultPartitionName {
			if c.required {
				problem(finding.RequiredColumn, "the target requires it, and a partition's value is null")
			}
			continue
		}
		if c.declaredKind() == metastore.Char && isPadded([]byte(text), c.declared.Type.Length) {
			problem(finding.PaddedChar, "it has partition values shorter than the column, whose padding Hive adds and ignores, and Iceberg does not")
		}
		literal, needsZone := parseValue(text, c.primitive, c.declaredKind(), j.options.Zone)
		if literal != nil && c.isTimestamp() && !j.source.Spark && nanosText.MatchString(text) {
			problem(finding.Nanoseconds, "its partition values have nanoseconds, which Hive shows and the new table would not")
		}
		_, declaredType := icebergType(c.declared.Type)
		switch {
		case needsZone:
			problem(finding.TimeZoneNeeded, "its partition values depend on the time zone of the session")
		case !isFinite(literal) && !j.unpartitioned[c]:
			report.AddFile(finding.Finding{
				Code: finding.PartitionMismatch, Column: c.path, Message: "Trino 434 misreads and misfilters a partition value of NaN or infinity",
				Next: "Make a shadow table that is not partitioned by this column (--partition-by), or rename or drop the partition.",
			}, p.Folder)
			fallthrough
		case literal != nil:
			// Encoding fails only for types that parseValue does not make.
			tuple[i], _ = manifest.Value(literal)
		case mayBeTime(text, c.primitive):
			report.AddFile(finding.Finding{
				Code: finding.PartitionMismatch, Column: c.path, Message: fmt.Sprintf("%q may be a %s to Spark, and is none to Hive", text, c.primitive),
				Next: "Give the partition a value with a year of four digits, and any time zone as +08:00 or Asia/Tokyo.",
			}, p.Folder)
		case declaredType != nil && widens(declaredType, c.primitive):
			problem(finding.PartitionValue, fmt.Sprintf("%q is no %s, so it reads as null, as it does now", text, c.declaredKind()))
		default:
			report.AddFile(finding.Finding{
				Code: finding.PartitionMismatch, Column: c.path, Message: fmt.Sprintf("%q is no %s", text, c.primitive),
				Next: "Rename the partition, or leave it out with a partition filter.",
			}, p.Folder)
		}
	}
	return tuple
}

func isFinite(literal iceberg.Literal) bool {
	switch f := literal.(type) {
	case iceberg.Float32Literal:
		return math.Abs(float64(f)) <= math.MaxFloat32
	case iceberg.Float64Literal:
		return math.Abs(float64(f)) <= math.MaxFloat64
	}
	return true
}

// nullKeys holds the keys that are null in a partition.
type nullKeys struct {
	partition *scan.Partition
	positions []int
}

// countNullKeys says, whatever the metrics mode, that a null key is null in all of
// a file's rows. Iceberg's planner takes a null partition to be less than any
// value, and Trino does not filter the rows again: only these counts keep the
// file out of "key < 5".
func (j *Judge) countNullKeys(e *Entry, p *scan.Partition, keyIDs []int) {
	nulls := j.lastNullKeys.Load()
	if nulls == nil || nulls.partition != p {
		nulls = &nullKeys{partition: p}
		for i, text := range p.Values[:min(len(p.Values), len(j.keys))] {
			var literal iceberg.Literal
			if text != metastore.DefaultPartitionName {
				literal, _ = parseValue(text, j.keys[i].primitive, j.keys[i].declaredKind(), j.options.Zone)
			}
			if literal == nil {
				nulls.positions = append(nulls.positions, i)
			}
		}
		j.lastNullKeys.Store(nulls)
	}
	for _, i := range nulls.positions {
		e.Columns = append(e.Columns, manifest.Metrics{ID: keyIDs[i], Size: manifest.Unknown, Values: e.Rows, Nulls: e.Rows, NaNs: manifest.Unknown})
	}
}
