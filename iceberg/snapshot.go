package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/iceberg/internal/rewrite"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
	"github.com/icelift/icelift/storage/safego"
)

// SnapshotOptions describes a second table beside a Hive table.
type SnapshotOptions struct {
	Source     string
	Location   string
	Properties map[string]string
	// Rewrite lets the files that cannot go in place be rewritten.
	Rewrite bool
	// Shadow has all files rewritten.
	Shadow *ShadowOptions
}

// ShadowOptions is the layout of a shadow table.
type ShadowOptions struct {
	PartitionBy, SortBy string
	Rename, Cast        map[string]string
	Drop                []string
	Add                 []Column
	BatchBytes          int64
}

// Column is a column to add to a shadow table.
type Column struct {
	Name string `json:"name"`
	// Type is a primitive type, spelled as in Hive.
	Type string `json:"type"`
}

// layout spells the partitioning and the order without regard to case and spaces.
func (o *ShadowOptions) layout() string {
	return strings.ToLower(strings.Join(strings.Fields(o.PartitionBy+";"+o.SortBy), ""))
}

func (o *ShadowOptions) recipe() *rewrite.Recipe {
	recipe := &rewrite.Recipe{Rename: o.Rename, Drop: o.Drop, Cast: o.Cast}
	for _, c := range o.Add {
		recipe.Add = append(recipe.Add, rewrite.Column(c))
	}
	return recipe
}

// Snapshot makes the job's table a second, Iceberg table with a Hive table's rows.
func (j *Job) Snapshot(ctx context.Context, options SnapshotOptions) error {
	name, err := parseName(options.Source)
	if err != nil {
		return err
	}
	if name == j.name {
		return invalid("the new table needs another name than its source's")
	}
	if err := checkNewName(j.name, name); err != nil && j.options.Catalog == nil {
		return err
	}
	if err := cmp.Or(checkProperties(options.Properties), checkNamesCluster(options.Location)); err != nil {
		return err
	}
	if options.Shadow != nil && options.Shadow.BatchBytes < 0 {
		return invalid("the batch size is negative")
	}
	j.result.Source, j.rewrite = name.String(), options.Rewrite || options.Shadow != nil
	return j.retry(ctx, func(ctx context.Context) error {
		if exists, err := j.resumeSnapshot(ctx, name, options.Shadow); exists || err != nil {
			return err
		}
		if j.opaque = options.Shadow != nil && j.options.Engine != nil; j.opaque {
			if err := j.checkClusterRequest(options.Properties); err != nil {
				return err
			}
		}
		entry, err := j.hms.Table(ctx, name)
		if err != nil {
			return err
		}
		source, err := j.resolveSource(ctx, entry, j.rewrite, nil)
		if err != nil {
			return err
		}
		b, err := j.newTableBeside(ctx, source, options)
		if err != nil {
			return err
		}
		defer b.discard(ctx)
		if err := b.catchUp(ctx); err != nil || !b.hasNews() {
			return err
		}
		if options.Shadow == nil {
			j.warnOfOwner(entry)
		}
		if options.Shadow == nil && source.Delta != nil {
			j.report.Add(finding.Finding{
				Code: finding.SourceOwnsFiles, Message: "VACUUM deletes the files that the Delta table has let go, although this table may still list them",
				Next: "Sync more often than VACUUM's retention period.",
			})
		}
		return b.commit(ctx)
	})
}

func (j *Job) newTableBeside(ctx context.Context, source *scan.Source, options SnapshotOptions) (*build, error) {
	location, err := j.placeBeside(ctx, source, options.Location, options.Properties)
	if err != nil {
		return nil, err
	}
	// Engines cannot expire anything while garbage collection is off.
	requested := map[string]string{
		"write.metadata.delete-after-commit.enabled": "true",
		"write.metadata.previous-versions-max":       strconv.Itoa(snapshotsKept),
	}
	markAsSnapshot(requested, j.result.Source)
	configure := j.rewriteIfAsked
	if shadow := options.Shadow; shadow != nil {
		requested["write.format.default"] = "parquet"
		configure = func(b *build) {
			folder := dataFolderOf(catalog.DataFolder(location, b.properties), b.tableUUID)
			b.rewriting = &rewriting{Recipe: shadow.recipe(), Layout: shadow.layout(), Folder: folder, BatchBytes: shadow.BatchBytes}
			b.partitionBy, b.sortBy, b.checkpoints = strings.TrimSpace(shadow.PartitionBy), strings.TrimSpace(shadow.SortBy), true
			b.handToCluster()
		}
	}
	maps.Copy(requested, options.Properties)
	return j.newTable(ctx, source, location, requested, configure)
}

func markAsSnapshot(properties map[string]string, source string) {
	properties["snapshot"] = "true"
	setShares(properties, append(sharesOf(properties), source))
}

func (j *Job) warnOfOwner(source *metastore.Table) {
	if dropDeletes(source) {
		j.report.Addf(finding.SourceOwnsFiles, "dropping or renaming %s deletes or moves files that this table uses", source.FullName())
	}
}

// resumeSnapshot reports whether an earlier run has made the table. A shadow table
// exists from its first batch on, and is completed.
func (j *Job) resumeSnapshot(ctx context.Context, source metastore.Name, shadow *ShadowOptions) (bool, error) {
	t, err := j.tableOrNil(ctx, j.name)
	if t == nil {
		return false, err
	}
	from, err := j.journalOf(ctx, t)
	if err != nil {
		return false, err
	}
	if from == nil || from.Source != source.String() || from.Backup != "" || from.Rewriting.isShadow() != (shadow != nil) {
		return false, j.report.Refuse(finding.NameTaken, "%s exists, and is no %s of %s", j.name, j.result.Operation, source)
	}
	if shadow != nil && (!from.Rewriting.Recipe.SameChanges(shadow.recipe()) || from.Rewriting.Layout != shadow.layout()) {
		return false, j.report.Refuse(finding.NameTaken, "%s is a shadow of %s with other columns, partitioning or order", j.name, source)
	}
	j.result.describe(t)
	if !j.dryRun {
		err = j.dropClaim(ctx, t.Metadata.Location(), t.UUID)
	}
	if j.result.AlreadyDone = shadow == nil; err != nil || shadow == nil {
		return true, err
	}
	return true, j.syncTable(ctx, j.name)
}

// defaultLocation returns where the catalog would put the job's table, or "".
func (j *Job) defaultLocation(ctx context.Context) (string, error) {
	home, err := j.catalog.Home(ctx, j.name.Database)
	if err != nil || home == "" {
		return "", err
	}
	return storage.Join(home, j.name.Table), nil
}

// placeBeside returns a location from which a new table can delete nothing but its
// own files.
func (j *Job) placeBeside(ctx context.Context, source *scan.Source, location string, properties map[string]string) (string, error) {
	usual, err := j.defaultLocation(ctx)
	if err != nil {
		return "", err
	}
	if location == "" {
		location = usual
	}
	location = strings.TrimRight(location, "/")
	if scheme, _, _ := storage.Split(location); scheme == "" || location != storage.Redact(location) {
		return "", invalid("the table needs a location: give a URI with a scheme and without credentials, such as s3://bucket/path or file:/path")
	}
	folders := []string{location, catalog.DataFolder(location, properties), catalog.MetadataFolder(location, properties)}
	for _, folder := range folders {
		if nests(folder, source.Location) || slices.ContainsFunc(source.Partitions, func(p *scan.Partition) bool { return nests(folder, p.Folder) }) {
			return "", j.report.Refuse(finding.OverlappingLocation, "%s overlaps the folders of %s", folder, source.Entry.FullName())
		}
	}
	if j.checkClusterName(location, source.Entry.FullName(), foldersOfSource(source)...); j.report.Blocked() {
		return "", j.report.Err()
	}
	var group safego.Group
	group.Go(func() error {
		around := cmp.Or(j.neighbourhood, new(neighbourhood))
		for i, folder := range folders {
			// A table's usual place is as free of others as any that an engine creates.
			if usual != "" && storage.Contains(usual, folder) || i > 0 && storage.Contains(location, folder) {
				continue
			}
			if err := j.checkNoNeighbour(ctx, around, folder); err != nil {
				return err
			}
		}
		return nil
	})
	err = j.checkEmpty(ctx, location)
	return location, cmp.Or(group.Wait(), err, j.report.Err())
}

// checkEmpty lets only our own unfinished work lie in a location. An empty one, which is usual,
// costs a single request.
func (j *Job) checkEmpty(ctx context.Context, location string) error {
	findClaims := sync.OnceValues(func() ([]*claim, error) { return j.claims(ctx, location, j.name) })
	hidden := storage.Join(location, scan.HiddenFolder) + "/"
	for object, err := range j.store.List(ctx, location, &storage.ListOptions{SkipFolder: func(uri string) bool { return uri == hidden }}) {
		if err != nil {
			return err
		}
		claims, err := findClaims()
		if err != nil {
			return err
		}
		unfinished := slices.ContainsFunc(claims, func(c *claim) bool {
			return slices.Contains(c.Metadata, object.URI) || c.Data != "" && storage.Contains(c.Data, object.URI)
		})
		if object.Size > 0 && !unfinished {
			if stray, err := j.isStray(ctx, location, object.URI); err != nil {
				return err
			} else if stray {
				continue
			}
			j.report.AddFile(finding.Finding{Code: finding.OverlappingLocation, Message: location + " is not empty"}, object.URI)
			break
		}
	}
	return nil
}

// register adds a new table to the catalog.
func (b *build) register(ctx context.Context) error {
	j := b.job
	s, err := b.seal(ctx, false)
	if err != nil {
		return err
	}
	err = j.locked(ctx, []metastore.Name{b.name}, func(guard catalog.Guard) error {
		j.announce(Committing, Counts{})
		var group safego.Group
		group.Go(func() error { return catalog.WriteMetadata(ctx, j.store, s.table) })
		intact, err := b.isIntact(ctx, s)
		if err := cmp.Or(group.Wait(), err); err != nil {
			return err
		} else if !intact {
			return errWiped
		}
		if err := guard(ctx); err != nil {
			return err
		}
		j.options.Logger.InfoContext(ctx, "creating the Iceberg entry", "table", b.name, "metadata", s.table.URI)
		err = b.publishBy(func() error { return j.catalog.Register(ctx, s.table, catalog.Heritage{}) })
		if errors.Is(err, metastore.ErrAlreadyExists) {
			return errStartOver
		}
		if err != nil {
			return err
		}
		j.tidy(ctx, func(ctx context.Context) error { return j.release(ctx, b.fence(), b.tableUUID, b.name) })
		return nil
	})
	if err == nil {
		b.conclude(ctx, s)
	}
	return err
}
