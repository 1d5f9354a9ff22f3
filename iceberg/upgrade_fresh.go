package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/icelift/icelift/metastore/sparkschema"
	"github.com/icelift/icelift/metastore/unity"
	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/delta"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// checkFresh refuses the log that an earlier run wrote, if the source or the configuration has
// changed since.
func (u *upgrading) checkFresh(ctx context.Context, s *upgradeSource, files *scan.Source, wanted *delta.Commit, log *delta.Snapshot) error {
	change, err := u.sourceChange(ctx, s, files, log)
	if err != nil {
		return err
	}
	differences, err := differencesOf(wanted, log)
	if err != nil {
		return err
	}
	add := func(message, onceWritten string) {
		f := finding.Finding{Code: finding.EarlierCopy, Message: message, Next: "For a fresh copy, empty that folder and run again. To register the copy as it is, allow earlier-copy."}
		// In place, the folder is the source's, and VACUUM deletes the files that the log lacks.
		if u.step.InPlace && log.Version == 0 {
			f.Next = "Delete only " + storage.Join(u.out.Location, delta.LogFolder) + ", and run again."
		} else if u.step.InPlace {
			f.Next = onceWritten
		}
		u.report.Add(f)
	}
	if change != "" {
		add(change, "If all of them were written through Delta, allow earlier-copy. Otherwise add Hive's rows through Delta first.")
	}
	if len(differences) > 0 {
		add(fmt.Sprintf("the log that an earlier run wrote at %s differs from what the source and the configuration now ask for, in %s", u.out.Location, strings.Join(differences, ", ")),
			"Allow earlier-copy, and make the changes that you want with ALTER TABLE.")
	}
	return u.report.Err()
}

// sourceChange says how the source's rows have changed since a log was written, or returns "".
func (u *upgrading) sourceChange(ctx context.Context, s *upgradeSource, files *scan.Source, log *delta.Snapshot) (string, error) {
	if u.out.Route != ByClone {
		if now, err := u.hashSource(ctx, s, files); err != nil || now == log.Metadata.Configuration[sourceFilesProperty] {
			return "", err
		}
		return "the source's files have changed since an earlier run wrote the log at " + u.out.Location, nil
	}
	version, err := strconv.ParseInt(log.Metadata.Configuration[sourceVersionProperty], 10, 64)
	if err != nil {
		return "", fmt.Errorf("property %s of the log at %s: %w", sourceVersionProperty, u.out.Location, err)
	}
	if u.out.SourceVersion = &version; version == s.log.Version {
		return "", nil
	}
	return fmt.Sprintf("an earlier run cloned version %d to %s, and the source is now at version %d", version, u.out.Location, s.log.Version), nil
}

// differencesOf names the parts of a log's definition that are not as wanted.
func differencesOf(wanted *delta.Commit, log *delta.Snapshot) (parts []string, err error) {
	want, got := wanted.Metadata, log.Metadata
	var schemas [2]string
	for i, m := range []delta.Metadata{want, got} {
		columns, err := unity.ParseSchema(m.SchemaString)
		if err != nil {
			return nil, err
		}
		for k := range columns {
			columns[k].Nullable = true // only the files can tell
		}
		if schemas[i], err = sparkschema.Format(columns); err != nil {
			return nil, err
		}
	}
	if schemas[0] != schemas[1] || !slices.Equal(want.PartitionColumns, got.PartitionColumns) {
		parts = append(parts, "the columns")
	}
	if want.Description != got.Description {
		parts = append(parts, "the comment")
	}
	if fmt.Sprint(wanted.Protocol) != fmt.Sprint(log.Protocol) {
		parts = append(parts, "the protocol")
	}
	if now, then := want.Configuration[timeZoneProperty], got.Configuration[timeZoneProperty]; now != "" && then != "" && now != then {
		parts = append(parts, "the time zone, which was "+then)
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(want.Configuration)), maps.Keys(got.Configuration))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		value, asked := want.Configuration[key]
		logged, set := got.Configuration[key]
		if (asked != set || value != logged) && !strings.HasPrefix(key, propertyPrefix) && !delta.IsTableState(key) {
			parts = append(parts, "property "+key)
		}
	}
	return parts, nil
}

// fingerprint changes with a file, and with the partition that the metastore puts it in.
func fingerprint(file scan.File) uint64 {
	r := recordOf(file)
	return r.key.Lo ^ r.version ^ uint64(r.partition)
}

// hashSource sums up the files of a source that is not Delta. In place it goes by the folder,
// which does not pass for a Hive table's once it has a log.
func (u *upgrading) hashSource(ctx context.Context, s *upgradeSource, source *scan.Source) (string, error) {
	var sum uint64
	add := func(file scan.File) { sum += fingerprint(file) }
	if !u.step.InPlace {
		for file, err := range source.List(u.store, nil, u.report.Fork()).Files(ctx) {
			if err != nil {
				return "", err
			}
			add(file)
		}
		return strconv.FormatUint(sum, 16), nil
	}
	for object, err := range u.store.List(ctx, s.location, &storage.ListOptions{SkipFolder: isHidden}) {
		if err != nil {
			return "", err
		}
		if object.Size > 0 && !isHidden(object.URI) {
			add(scan.File{Object: object, Partition: &scan.Partition{}})
		}
	}
	return strconv.FormatUint(sum, 16), nil
}
