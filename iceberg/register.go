package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/catalog"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// Register gives an existing Iceberg table an entry under the job's name.
func (j *Job) Register(ctx context.Context, uri string) error {
	if scheme, _, _ := storage.Split(uri); scheme == "" || uri != storage.Redact(uri) {
		return invalid("give the metadata file as a URI with a scheme and without credentials")
	}
	metadata, err := catalog.ReadMetadata(ctx, j.store, uri)
	if errors.Is(err, fs.ErrNotExist) && !strings.Contains(uri, ".metadata.json") {
		return fmt.Errorf("give the table's newest *.metadata.json, not its folder: %w", err)
	}
	if err != nil {
		return err
	}
	t := &catalog.Table{Name: j.name, URI: uri, UUID: metadata.TableUUID().String(), Metadata: metadata}
	j.result.describe(t)
	existing, err := j.tableOrNil(ctx, j.name)
	if err != nil {
		return err
	}
	if existing != nil {
		if existing.UUID != t.UUID {
			return j.report.Refuse(finding.NameTaken, "%s is another Iceberg table", j.name)
		}
		j.result.describe(existing)
		j.result.AlreadyDone = true
		return nil
	}
	if _, err := j.catalog.Home(ctx, j.name.Database); err != nil {
		return err
	}
	if _, err := j.manifestsOf(ctx, metadata.CurrentSnapshot()); err != nil {
		return err
	}
	if err := j.checkOtherOwners(ctx, metadata.Location(), t.UUID); err != nil || j.dryRun {
		return err
	}
	j.announce(Committing, Counts{})
	err = j.catalog.Register(ctx, t, catalog.Heritage{})
	if errors.Is(err, metastore.ErrAlreadyExists) {
		return conflict("%s was created meanwhile", j.name)
	}
	j.explainOmitted(t)
	return err
}

// checkOtherOwners refuses a table that a catalog in sight already has. Two entries
// would fork its history, and each one's cleanup would delete the other's files.
func (j *Job) checkOtherOwners(ctx context.Context, location, tableUUID string) error {
	for other, err := range j.allTables(ctx) {
		if err != nil {
			return err
		}
		switch {
		case other.Properties[markerKey] != "":
		case storage.Canonical(other.Location) == storage.Canonical(location):
			j.report.Addf(finding.OwnedElsewhere, "%s is at the same location, %s", other.Name, location)
		case onAnyCluster(other.Location) == onAnyCluster(location):
			j.suspectCluster(location, other.Location, other.Name)
		}
		m, _ := markerOf(&metastore.Table{Database: other.Name.Database, Name: other.Name.Table, Parameters: other.Properties})
		if m != nil && m.OtherCatalog && m.TableUUID == tableUUID {
			j.report.Addf(finding.OwnedElsewhere, "it was migrated to a catalog outside this metastore as %s, and its backup is %s", m.Table, other.Name)
		}
	}
	if !j.report.Blocked() {
		j.report.Add(finding.Finding{
			Code: finding.OwnedElsewhere, Severity: finding.Warning, Message: "catalogs other than the given ones cannot be checked",
			Next: "If one of them has this table, drop its entry there, without its data.",
		})
	}
	return j.report.Err()
}
