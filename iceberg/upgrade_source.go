package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/deltaplan"
	"github.com/icelift/icelift/iceberg/upgrade"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/unity"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

const deltaSource = "delta"

// upgradeSource is a table as the metastore and its log describe it.
type upgradeSource struct {
	// entry and location have their prefixes mapped.
	entry    *metastore.Table
	location string
	isDelta  bool
	// log is nil unless the table is Delta and was read.
	log *delta.Snapshot
	// unread is why storage could not be used.
	unread error
	// declared is what the source has, and target what the new table will.
	declared deltaplan.Table
	target   unity.Definition
}

func (u *upgrading) readSource(ctx context.Context, entry *metastore.Table) (*upgradeSource, error) {
	s := &upgradeSource{entry: entry.Clone(), isDelta: delta.IsTable(entry)}
	s.location = u.Config.MapURI(scan.Location(entry))
	s.entry.Storage.Location = s.location
	for _, parameters := range []map[string]string{s.entry.Parameters, s.entry.Storage.SerDe.Parameters} {
		if url, ok := parameters["avro.schema.url"]; ok {
			parameters["avro.schema.url"] = u.Config.MapURI(url)
		}
	}
	delete(s.entry.Storage.SerDe.Parameters, "path") // the location stands for it
	if s.location != storage.Redact(s.location) {
		return nil, u.report.Refuse(finding.UnsupportedLocation, "%s holds credentials", storage.Redact(s.location))
	}
	if err := u.readLog(ctx, s); err != nil {
		return nil, err
	}
	var err error
	if s.isDelta {
		err = u.describeDelta(s)
	} else {
		err = u.describeHive(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	s.declared.Name = u.name.Table
	s.target.Comment = cmp.Or(u.step.TableComment, s.declared.Comment)
	for key, value := range s.declared.Properties {
		switch {
		case strings.HasPrefix(key, "icelift.") || delta.IsTableState(key):
		case isSecretProperty(key, value):
			u.report.Addf(finding.SecretProperty, "property %s looks like a secret, and icelift does not copy it", key)
			u.reasons[upgrade.Properties] = "it looks like a secret"
		case !s.isDelta && strings.HasPrefix(strings.ToLower(key), "delta."):
			u.reasons[upgrade.Properties] = "it meant nothing to the source, and would to Delta"
		default:
			s.target.Properties[key] = value
		}
	}
	return s, nil
}

// readLog finds out whether the table is Delta, even if its entry is a plain one.
func (u *upgrading) readLog(ctx context.Context, s *upgradeSource) (err error) {
	hasLog := s.isDelta
	if !hasLog {
		hasLog, err = scan.LiesOverDelta(ctx, u.store, s.entry)
	}
	if hasLog {
		s.log, err = delta.Read(ctx, u.store, s.location, &delta.Options{MetadataOnly: u.SQL, MapURI: u.Config.MapURI})
	}
	if err != nil && ctx.Err() == nil && (u.SQL || errors.Is(err, storage.ErrUnsupported)) {
		// Statements that run at once would make a lasting table of a passing fault.
		if u.executes() && !isLasting(err) && !u.report.Allows(finding.SourceUnread) {
			return fmt.Errorf("%w. Run again or, to go by the metastore alone, allow source-unread", err)
		}
		s.unread, err = err, nil
	}
	if err != nil || s.isDelta || !hasLog {
		return u.explainDelta(err)
	}
	const message = "its entry does not say Delta, but its folder has a Delta log, which may list other files"
	switch {
	case u.step.InPlace && s.log != nil && s.log.Metadata.Configuration[upgradedFromProperty] == u.out.Source:
		return nil // an earlier run has converted it
	case u.SQL || u.whySQL(s) != "":
		u.report.Add(finding.Finding{Code: finding.DeltaTable, Message: message, Next: "Repair the entry with CONVERT TO DELTA, or take the native route."})
		return u.report.Err()
	}
	s.isDelta = true
	return u.report.Refuse(finding.DeltaUnregistered, message)
}

// isLasting reports whether reading a log again would fail in the same way.
func isLasting(err error) bool {
	_, ofLog := errors.AsType[*delta.Error](err)
	return ofLog || errors.Is(err, storage.ErrUnsupported) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
}

// explainDelta turns what is wrong with a log into a refusal.
func (u *upgrading) explainDelta(err error) error {
	if fault, ok := errors.AsType[*delta.Error](err); ok {
		return u.report.Refuse(fault.Code, "%s", fault.Message)
	}
	return err
}

func (u *upgrading) describeDelta(s *upgradeSource) (err error) {
	s.declared.DataSource = deltaSource
	if s.log != nil {
		u.out.SourceVersion = &s.log.Version
		if s.declared.Definition, err = deltaplan.OfLog(s.log.Metadata); err == nil {
			s.target, err = deltaplan.OfLog(s.log.Metadata)
		}
		if err != nil {
			return u.report.Refuse(finding.DeltaInvalid, "the table's schemaString: %v", err)
		}
	}
	s.target.Properties = map[string]string{}
	if s.log == nil || !delta.IsTable(s.entry) { // otherwise the entry's copy may be stale
		s.declared.Comment = cmp.Or(s.declared.Comment, s.entry.Parameters["comment"])
	}
	return nil
}

func (u *upgrading) describeHive(ctx context.Context, s *upgradeSource) error {
	if scan.IsTransactional(s.entry) {
		return u.report.Refuse(finding.Transactional, "it is a transactional table, whose files hold uncommitted and deleted rows")
	}
	if s.unread != nil {
		missing := "whether its folder holds a Delta log"
		for _, parameters := range []map[string]string{s.entry.Parameters, s.entry.Storage.SerDe.Parameters} {
			if parameters["avro.schema.url"] != "" {
				missing += "; its Avro schema, for which the metastore's columns stand in"
				delete(parameters, "avro.schema.url")
			}
		}
		u.report.Addf(finding.SourceUnread, "not known: %s (%v)", missing, s.unread)
	}
	report := u.report.Fork()
	defer u.report.Merge(report)
	definition, err := scan.Define(ctx, u.store, s.entry, report)
	if err != nil {
		return err
	}
	constraints, err := u.hms.Constraints(ctx, u.name)
	if err != nil {
		return err
	}
	if s.declared.Definition, s.target, err = deltaplan.OfHive(s.entry, definition, constraints); err != nil {
		return u.report.Refuse(finding.UnsupportedType, "%v", err)
	}
	s.declared.DataSource, s.declared.Opaque = scan.DataSource(s.entry), map[upgrade.ItemName][]string{}
	opaque := func(item upgrade.ItemName, subject, why string) {
		s.declared.Opaque[item], u.reasons[item] = append(s.declared.Opaque[item], subject), why
	}
	u.reasons[upgrade.ColumnTypes] = "Delta has no union and no void, which become a struct and a string"
	u.reasons[upgrade.NotNull] = "icelift carries it only on top-level columns"
	for _, c := range constraints {
		switch c.Kind {
		case metastore.Check:
			opaque(upgrade.Checks, c.Name, "it is an expression of Hive's, which only an engine can check")
		case metastore.DefaultValue:
			opaque(upgrade.Defaults, strings.Join(c.Columns, ","), "it is an expression of Hive's, which Spark may read differently")
		case metastore.PrimaryKey, metastore.ForeignKey, metastore.Unique:
			u.report.Addf(finding.ItemNotCarried, "the %s constraint %s: a Delta log has no place for it", c.Kind, c.Name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.entry.Parameters)) {
		if !isReserved(key) && !hiveOnlyKey.MatchString(key) && !upgrade.IsReserved(key) {
			s.declared.Properties[key] = s.entry.Parameters[key]
		}
		if strings.HasPrefix(key, "orc.bloom.filter.columns") || strings.HasPrefix(key, "parquet.bloom.filter.") {
			opaque(upgrade.BloomFilters, key, "it stays a property, which Delta's writers ignore")
		}
	}
	return nil
}

// resolveFiles reads the partitions of a source that is not Delta. A Delta timestamp is an
// instant, so its keys are taken for instants too.
func (u *upgrading) resolveFiles(ctx context.Context, s *upgradeSource) (*scan.Source, error) {
	source, err := u.resolve(ctx, s.entry, !u.step.InPlace)
	if err != nil {
		return nil, err
	}
	for _, p := range source.Partitions {
		if len(p.Values) > 0 {
			p.Folder = u.Config.MapURI(p.Folder)
		}
	}
	for i := range source.Keys {
		if t := &source.Keys[i].Type; t.Kind == metastore.Timestamp {
			t.Kind = metastore.TimestampLocalTZ
		}
	}
	return source, nil
}

// checkApart refuses a target whose folder has to do with the source's.
func (u *upgrading) checkApart(folders ...string) error {
	for _, folder := range folders {
		if target := u.out.Location; nests(folder, target) {
			return u.report.Refuse(finding.OverlappingLocation, "%s overlaps the folders of %s", target, u.name)
		}
	}
	u.checkClusterName(u.out.Location, u.name, folders...)
	return u.report.Err()
}

// reportItems compares the source's definition with the new table's.
func (u *upgrading) reportItems(s *upgradeSource, target unity.Definition) {
	u.out.Items = deltaplan.Compare(s.declared, deltaplan.Table{Name: u.step.Target.Table, DataSource: deltaSource, Definition: target}, u.step.Entry, u.reasons)
	for _, item := range u.out.Items {
		if item.Fate == upgrade.NotCarried {
			u.report.Addf(finding.ItemNotCarried, "%s: %s", item.Name, item.Why)
		}
	}
}
