package iceberg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/icelift/icelift/iceberg/engine"
	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/iceberg/internal/judge"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/datafile"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

// A cluster never writes the shadow table itself. Each attempt at a batch fills a staging
// table of its own, whose files then enter the shadow table in one commit with the record
// of their source. So a statement that outlives its run, or runs twice, cannot double rows.

func stagingPrefix(owner metastore.Name) string {
	return "icelift_batch_" + hashOf(owner.String()) + "_"
}

func isStagingOf(owner, name metastore.Name) bool {
	return name.Database == owner.Database && strings.HasPrefix(name.Table, stagingPrefix(owner))
}

func (p *clusterPass) stagingTable() engine.Table {
	attempt := strings.ToLower(rand.Text()[:12])
	properties := map[string]string{gcProperty: "false"}
	for key, value := range p.properties {
		if strings.HasPrefix(key, "write.parquet.") || key == table.WriteTargetFileSizeBytesKey {
			properties[key] = value
		}
	}
	return engine.Table{
		Name:     metastore.Name{Database: p.name.Database, Table: stagingPrefix(p.name) + attempt},
		Location: storage.Join(p.rewriting.Folder, attempt),
		Schema:   p.judge.Schema(), Spec: p.spec, Order: p.order, Properties: properties,
	}
}

// copyBatch has the cluster write the rows of g's files, and takes them into the build.
func (p *clusterPass) copyBatch(ctx context.Context, g *group, partitions []engine.Partition) error {
	staging := p.stagingTable()
	if err := p.stage(ctx, staging, g, partitions); err != nil || p.report.Blocked() {
		p.job.tidy(ctx, func(ctx context.Context) error { return p.removeStaging(ctx, staging, staging.Location) })
		return err
	}
	// No entry may be left through which a DROP TABLE could delete the files.
	if err := p.removeStaging(ctx, staging, catalog.MetadataFolder(staging.Location, nil)); err != nil {
		return err
	}
	writer := p.newManifestWriter(ctx)
	err := p.take(g, writer)
	p.content.ledger.sort()
	p.content.outputs.sort()
	return writer.close(err)
}

func (p *clusterPass) stage(ctx context.Context, staging engine.Table, g *group, partitions []engine.Partition) error {
	create, err := p.sql.Create(staging, p.copy)
	if err != nil {
		return err
	}
	p.job.options.Logger.InfoContext(ctx, "submitting a batch", "table", p.name, "staging", staging.Name, "partitions", len(partitions))
	if _, err := p.submit(ctx, create...); err != nil {
		return fmt.Errorf("create a table in the engine's catalog %s: %w", p.sql.IcebergCatalog, err)
	}
	created, err := p.job.catalog.Load(ctx, staging.Name)
	if err != nil {
		return fmt.Errorf("the engine made %s in its catalog %s, which is not the one that icelift writes to; drop it there: %w", staging.Name, p.sql.IcebergCatalog, err)
	}
	if created.Metadata == nil {
		return fmt.Errorf("the engine wrote %s, and this machine does not see it", created.URI)
	}
	if got, want := layoutOf(created.Metadata.CurrentSchema(), created.Metadata.PartitionSpec()), layoutOf(staging.Schema, staging.Spec); !slices.Equal(got, want) {
		p.report.Addf(finding.SchemaMismatch, "the engine would write the fields %v, and the table has %v", got, want)
		return nil
	}

	_, failure := p.submit(ctx, append(p.sql.RefreshSource(p.copy), p.sql.Insert(staging.Name, p.copy, partitions))...)
	filled, err := p.job.catalog.Load(ctx, staging.Name)
	if errors.Is(err, metastore.ErrNotFound) || err == nil && filled.Metadata == nil {
		return conflict("another run has removed %s", staging.Name)
	}
	if err != nil {
		return errors.Join(failure, err)
	}
	inserts := 0
	for _, snapshot := range filled.Metadata.Snapshots() {
		if added, _ := summaryCount(&snapshot, "added-data-files"); added > 0 {
			inserts++
		}
	}
	switch {
	case inserts > 1:
		return fmt.Errorf("%w: the engine ran a statement %d times", errStartOver, inserts)
	case inserts == 1 || failure == nil:
		// A statement commits all its rows or none, so only the reply can have been lost.
	case p.copy.LossyColumn(failure) != "":
		p.report.Add(finding.Finding{Code: finding.LossyCast, Column: p.copy.LossyColumn(failure), Message: "a value does not survive the cast and the cast back"})
		return nil
	default:
		return fmt.Errorf("a batch was not copied, and running again goes on from it: %w", failure)
	}
	if scan.IsTransactional(p.source.Entry) {
		sums, err := p.sums(ctx, p.sql.TargetSums(staging.Name, p.copy))
		if err != nil {
			return err
		}
		p.rewriting.Cluster.Sums[p.rewriting.Groups] = sums.hash()
	}
	return p.readOutputs(ctx, filled.Metadata.CurrentSnapshot(), staging.Location, g)
}

// layoutOf lists what two tables must share for the files of one to serve the other.
func layoutOf(schema *ice.Schema, spec ice.PartitionSpec) (fields []string) {
	var visit func([]ice.NestedField)
	visit = func(members []ice.NestedField) {
		for _, field := range members {
			kind := field.Type.Type()
			if nested, ok := field.Type.(ice.NestedType); ok {
				visit(nested.Fields())
			} else {
				kind = field.Type.String()
			}
			fields = append(fields, fmt.Sprintf("%d:%s:%s", field.ID, strings.ToLower(field.Name), kind))
		}
	}
	visit(schema.Fields())
	for _, field := range spec.Fields() {
		fields = append(fields, fmt.Sprintf("%d:%s(%d)", field.FieldID, field.Transform, field.SourceID()))
	}
	return fields
}

// readOutputs describes a staging table's files. Their metrics come from their footers,
// like any other's.
func (p *clusterPass) readOutputs(ctx context.Context, snapshot *table.Snapshot, location string, g *group) error {
	manifests, err := p.job.manifestsOf(ctx, snapshot)
	var files []ice.DataFile
	for _, manifest := range manifests {
		err = errors.Join(err, p.job.eachEntry(ctx, manifest, false, func(entry ice.ManifestEntry) error {
			files = append(files, entry.DataFile())
			return nil
		}))
	}
	if err != nil {
		return err
	}
	g.outputs = make([]output, len(files))
	readers, ctx := safego.WithContext(ctx)
	readers.SetLimit(housekeepers)
	for i, file := range files {
		if !storage.Contains(location, file.FilePath()) {
			readers.Go(func() error {
				return fmt.Errorf("the engine wrote %s, which is not under %s", storage.Redact(file.FilePath()), location)
			})
			break
		}
		p.written = append(p.written, file.FilePath())
		readers.Go(func() error {
			return p.job.pool.Borrow(ctx, func(r *scan.Reader) (err error) {
				g.outputs[i], err = p.readOutput(ctx, r, file)
				return err
			})
		})
	}
	return readers.Wait()
}

func (p *clusterPass) readOutput(ctx context.Context, r *scan.Reader, file ice.DataFile) (o output, err error) {
	object := storage.Object{URI: file.FilePath(), Size: file.FileSizeBytes()}
	footer, err := r.Footer(ctx, scan.File{Object: object, Partition: &scan.Partition{}})
	if err != nil {
		return o, err
	}
	if footer.Rows != file.Count() || !hasFields(footer.Schema.Root, p.judge.Schema().Fields()) {
		return o, fmt.Errorf("the engine wrote %s, which lacks rows that it reported or columns of the table", object.URI)
	}
	var entry judge.Entry
	p.judge.Measure(footer, &entry)
	entry.Path, entry.Size = object.URI, object.Size
	if entry.Partition, err = p.layout.TupleOf(file); err != nil {
		return o, err
	}
	return output{keyOf(entry.Path), p.layout.AppendDataFile(nil, &entry.DataFile), entry.Partition, Counts{1, entry.Rows, entry.Size}}, nil
}

func hasFields(parent *datafile.Field, fields []ice.NestedField) bool {
	return slices.EqualFunc(parent.Children, fields, func(child *datafile.Field, field ice.NestedField) bool {
		nested, isNested := field.Type.(ice.NestedType)
		return child.ID == field.ID && (!isNested || hasFields(child, nested.Fields()))
	})
}

// removeStaging drops a staging table's entry, and then deletes one of its folders.
func (p *clusterPass) removeStaging(ctx context.Context, staging engine.Table, folder string) error {
	if err := p.job.dropStagingEntry(ctx, staging.Name); err != nil {
		return err
	}
	return p.job.removeFolder(ctx, p.fence(), folder)
}

func (j *Job) dropStagingEntry(ctx context.Context, name metastore.Name) error {
	t, err := j.catalog.Load(ctx, name)
	if errors.Is(err, metastore.ErrNotFound) || errors.Is(err, catalog.ErrNotIceberg) {
		return nil
	}
	if err != nil {
		return err
	}
	j.options.Logger.InfoContext(ctx, "dropping a staging entry, without its files", "table", name)
	return j.catalog.Drop(ctx, t)
}

// dropStaging drops the staging entries that interrupted runs have left for a table. A
// statement that still writes one of them then fails.
func (j *Job) dropStaging(ctx context.Context, owner metastore.Name) error {
	tables, err := j.catalog.Tables(ctx, owner.Database)
	if err != nil {
		return err
	}
	for _, text := range tables {
		if name := (metastore.Name{Database: owner.Database, Table: text}); isStagingOf(owner, name) {
			if err := j.dropStagingEntry(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}
