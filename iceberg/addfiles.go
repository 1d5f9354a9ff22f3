package iceberg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// sparkPath is how Spark's add_files names a folder.
var sparkPath = regexp.MustCompile("^(?i)`?(?:parquet|orc|avro)`?\\.`(.*/.*)`$")

// AddFilesOptions says which files to add, and how.
type AddFilesOptions struct {
	Source         string
	Filter         map[string]string
	SkipDuplicates bool
	// Rewrite lets the files that cannot go in place be rewritten.
	Rewrite bool
}

// AddFiles appends the files of a Hive table, or of a folder, to the job's table.
func (j *Job) AddFiles(ctx context.Context, options AddFilesOptions) error {
	from := options.Source
	if parts := sparkPath.FindStringSubmatch(from); parts != nil {
		from = parts[1]
	}
	if j.result.Source, j.rewrite = storage.Redact(from), options.Rewrite; j.rewrite && strings.Contains(from, "/") {
		return invalid("a rewrite needs the files' declared columns: make the folder an external Hive table, and add that")
	}
	return j.retry(ctx, func(ctx context.Context) error {
		t, err := j.catalog.Load(ctx, j.name)
		if errors.Is(err, catalog.ErrNotIceberg) || err == nil && t.Metadata == nil {
			return j.report.Refuse(finding.NotMigrated, "it is not a readable Iceberg table")
		}
		if err != nil {
			return err
		}
		j.result.describe(t)
		b, err := j.extend(ctx, t, nil)
		if err != nil {
			return err
		}
		defer b.discard(ctx)
		if j.rewrite {
			b.rewriting = &rewriting{Folder: dataFolderOf(catalog.DataFolder(b.location, b.properties), b.tableUUID)}
		}
		source, err := j.openSource(ctx, from)
		if err != nil {
			return err
		}
		if err := b.checkOutOfReach(source); err != nil {
			return err
		}
		filter, err := b.narrow(source, options.Filter)
		if err != nil {
			return err
		}
		if err := b.admitNew(ctx, filter.matches, options.SkipDuplicates); err != nil {
			return err
		}
		if err := b.use(ctx, source); err != nil {
			return err
		}
		if err := b.catchUp(ctx); err != nil {
			return err
		}
		if !b.hasNewFiles() {
			j.report.Merge(b.report)
			if err := filter.checkMatched(j.result.Source); err != nil {
				return err
			}
			if j.result.Skipped = b.skipped; source.Entry == nil && j.result.Duplicates == 0 {
				return invalid("%s has no data files that match", source.Location)
			}
			j.result.AlreadyDone = true
			return nil
		}
		if source.Entry == nil {
			if err := b.shareFolders(ctx); err != nil {
				return err
			}
		} else if b.content.added.Files > b.content.written.Files {
			b.shareWith(source.Entry, foldersOfSource(source))
		}
		return b.commit(ctx)
	})
}

func (j *Job) openSource(ctx context.Context, from string) (*scan.Source, error) {
	if strings.Contains(from, "/") {
		return j.openFolder(ctx, strings.TrimRight(from, "/"))
	}
	name, err := parseName(from)
	if err != nil {
		return nil, err
	}
	entry, err := j.hms.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	j.result.Source = name.String()
	return j.resolve(ctx, entry, j.rewrite)
}

// openFolder takes a folder's partition keys from the path of its first data file.
func (j *Job) openFolder(ctx context.Context, folder string) (*scan.Source, error) {
	if scheme, _, _ := storage.Split(folder); scheme == "" || folder != storage.Redact(folder) {
		return nil, invalid("give the folder as a URI with a scheme and without credentials, such as s3://bucket/path or file:/path")
	}
	if err := checkNamesCluster(folder); err != nil {
		return nil, err
	}
	if err := scan.CheckNoLogAbove(ctx, j.store, folder, j.report); err != nil {
		return nil, err
	}
	source := &scan.Source{Definition: scan.Definition{Location: folder}, Partitions: []*scan.Partition{{Folder: folder}}}
	for object, err := range j.store.List(ctx, folder, &storage.ListOptions{SkipFolder: isHidden}) {
		if err != nil {
			return nil, err
		}
		if object.Size == 0 || isHidden(object.URI) {
			continue
		}
		segments := strings.Split(object.URI[len(folder)+1:], "/")
		for _, segment := range segments[:len(segments)-1] {
			key, _, ok := strings.Cut(segment, "=")
			if !ok {
				break
			}
			source.Keys = append(source.Keys, scan.Column{Name: metastore.UnescapePathName(key)})
		}
		if len(source.Keys) > 0 {
			source.FolderPartitions, source.Partitions = true, nil
		}
		break
	}
	return source, nil
}

// isHidden reports whether Spark passes over a file or a folder. A partition key may start with "_".
func isHidden(uri string) bool {
	name := path.Base(uri)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// partitionFilter picks partitions by their values, and remembers what it has seen.
type partitionFilter struct {
	keys []scan.Column
	// wanted goes by a key's position.
	wanted map[int]string

	matched bool
	other   *scan.Partition
}

func (f *partitionFilter) matches(p *scan.Partition) bool {
	for i, value := range f.wanted {
		if i >= len(p.Values) || p.Values[i] != value {
			f.other = p
			return false
		}
	}
	f.matched = true
	return true
}

// checkMatched keeps a misspelled value from passing for "nothing to add".
func (f *partitionFilter) checkMatched(source string) error {
	if f.matched || len(f.wanted) == 0 {
		return nil
	}
	var wanted, present []string
	for _, i := range slices.Sorted(maps.Keys(f.wanted)) {
		wanted = append(wanted, fmt.Sprintf("%s=%q", f.keys[i].Name, f.wanted[i]))
		if f.other != nil && i < len(f.other.Values) {
			present = append(present, fmt.Sprintf("%s=%q", f.keys[i].Name, f.other.Values[i]))
		}
	}
	if len(present) == 0 {
		return invalid("no partition of %s has %s", source, strings.Join(wanted, " and "))
	}
	return invalid("no partition of %s has %s: spell the filter as in those that it has, such as %s",
		source, strings.Join(wanted, " and "), strings.Join(present, " and "))
}

// narrow applies a partition filter. It keeps the listing out of the folders of
// other partitions, unless a wanted one lies in or around them.
func (b *build) narrow(source *scan.Source, values map[string]string) (*partitionFilter, error) {
	filter := &partitionFilter{keys: source.Keys, wanted: map[int]string{}}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		i := scan.IndexOf(source.Keys, key)
		if i < 0 {
			return nil, invalid("the partition filter names %q, which is no partition key of the source", key)
		}
		filter.wanted[i] = values[key]
	}
	if len(values) == 0 {
		return filter, nil
	}
	var folders []string
	for _, p := range source.Partitions {
		if filter.matches(p) {
			folders = append(folders, p.Folder)
		}
	}
	matching := newFolderSet(folders...)
	source.Partitions = slices.DeleteFunc(source.Partitions, func(p *scan.Partition) bool {
		related := matching.covers(p.Folder) || matching.isCoveredBy(p.Folder)
		if !related && storage.Contains(source.Location, p.Folder) {
			b.exclude = append(b.exclude, p.Folder)
		}
		return !related
	})
	return filter, nil
}

// admitNew makes the build take the matching files that the table does not have.
func (b *build) admitNew(ctx context.Context, matches func(*scan.Partition) bool, skipDuplicates bool) (err error) {
	if b.held, err = b.readHoldings(ctx); err != nil {
		return err
	}
	if err := b.job.addJournaled(ctx, b.base, b.held); err != nil {
		return err
	}
	skipped := map[fileKey]bool{}
	b.job.result.Duplicates, b.takenFrom = 0, map[string]bool{}
	b.admit = func(file scan.File, r record, report *finding.Report) bool {
		if !matches(file.Partition) {
			return false
		}
		duplicate, doubt := b.held.find(file, r.key)
		if doubt != nil {
			report.AddFile(*doubt, file.URI)
		}
		switch {
		case doubt != nil && !report.Allows(doubt.Code):
		case duplicate && skipDuplicates:
			skipped[r.key] = true
			b.job.result.Duplicates = int64(len(skipped))
		case duplicate:
			report.AddFile(finding.Finding{Code: finding.DuplicateFiles, Message: "the table already has these files"}, file.URI)
		default:
			b.held.checkClusterName(file, report)
			b.takenFrom[parentOf(file.URI)] = true
		}
		return !duplicate
	}
	return nil
}

// rewrittenSources returns the records of all files that AddFiles has rewritten.
func (b *build) rewrittenSources() ledger {
	all := append(b.content.ledger.rewritten(), b.held.rewritten...)
	all.sort()
	return all
}

// checkOutOfReach refuses a Hive table in the folders that Trino's remove_orphan_files empties
// of unlisted files, whatever gc.enabled says.
func (b *build) checkOutOfReach(source *scan.Source) error {
	swept := newFolderSet(catalog.DataFolder(b.location, nil), catalog.MetadataFolder(b.location, nil))
	if folders := foldersOfSource(source); source.Entry != nil && slices.ContainsFunc(folders, swept.covers) {
		b.job.report.Add(finding.Finding{
			Code: finding.OverlappingLocation, Next: "Move that table. Or make it external with purge off, drop it, and add its folder.",
			Message: source.Entry.FullName().String() + " lies in this table's data or metadata folder, where orphan removal would delete its other files",
		})
		return b.job.report.Err()
	}
	return nil
}
