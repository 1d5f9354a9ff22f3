package iceberg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/icelift/icelift/iceberg/internal/deltaplan"
	"github.com/icelift/icelift/iceberg/upgrade"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/metastore/sparkschema"
	"github.com/icelift/icelift/metastore/unity"
	"github.com/icelift/icelift/scan/finding"
)

// isHalfMade reports whether the SQL route has created a table, and not come to its end. A
// table that it has completed is its users', who may well have emptied it.
func isHalfMade(t *unity.Table) bool {
	return t.Properties[sqlBegunProperty] != t.Properties[sqlEndedProperty] && t.Properties[upgradeRouteProperty] == string(BySQL)
}

func (u *upgrading) executes() bool { return !u.dryRun && u.Unity != nil && u.Unity.CanExecute() }

// writeSQL puts the statements into the result.
func (u *upgrading) writeSQL(ctx context.Context, s *upgradeSource) (err error) {
	u.out.Route = BySQL
	if err := u.checkApart(s.location); err != nil {
		return err
	}
	if !u.isOurs(u.taken) {
		if err := u.checkNoNeighbour(ctx, &u.places, u.out.Location); err != nil {
			return err
		}
	}
	move := unity.Move{
		Source: unity.Name{Catalog: u.Config.Catalog(), Schema: u.name.Database, Table: u.name.Table}, Target: u.step.Target,
		Clone: s.isDelta, Definition: s.target, Set: u.step.TblProperties, Location: u.out.Location,
		Replace: u.step.Replace, Resume: u.isOurs(u.taken),
	}
	switch {
	case move.Resume:
		u.begun, u.out.Location = u.taken.Properties[sqlBegunProperty], u.taken.Location
	case u.executes():
		u.begun = rand.Text()
	default:
		u.begun = "script"
	}
	move.Properties = map[string]string{upgradedFromProperty: u.out.Source, upgradeRouteProperty: string(BySQL), sqlBegunProperty: u.begun}
	move.Finally = map[string]string{sqlEndedProperty: u.begun}
	if s.isDelta && move.Resume {
		// The statement that would set these has run, perhaps for an earlier configuration.
		for key, value := range move.Set {
			if u.taken.Properties[key] != value {
				move.Finally[key] = value
			}
		}
	}
	if s.isDelta {
		// The clone takes over by itself all that its statement does not set.
		for key, value := range s.declared.Properties {
			if isSecretProperty(key, value) {
				move.Properties[key] = ""
			} else {
				s.target.Properties[key] = value
			}
		}
	} else if err := u.declare(s, &move); err != nil {
		return err
	}
	if u.out.Statements, err = move.Statements(); err != nil {
		u.report.Add(finding.Finding{Code: finding.InvalidSchema, Message: err.Error(), Next: "Rename it, or take the native route."})
		return u.report.Err()
	}
	if comment := u.step.TableComment; !s.isDelta && move.Resume && comment != "" && comment != u.taken.Comment {
		u.out.Statements = slices.Insert(u.out.Statements, len(u.out.Statements)-1, move.Target.CommentOn(comment))
	}
	maps.Copy(s.target.Properties, move.Set)
	u.reportItems(s, s.target)
	if s.isDelta && s.log == nil {
		u.reportUnreadLog(s)
	}
	return nil
}

// declare completes the CREATE TABLE for a source that is not Delta.
func (u *upgrading) declare(s *upgradeSource, move *unity.Move) error {
	for path, f := range sparkschema.Walk(s.declared.Columns) {
		if strings.Contains(f.Type.String(), string(metastore.Union)) && !strings.Contains(path, ".") {
			u.report.Add(finding.Finding{Code: finding.UnsupportedType, Column: path, Message: "Spark cannot read a union", Next: "Take the native route, which makes a struct of it."})
		}
	}
	deltaplan.KeepConstantDefaults(s.target.Columns)
	if u.reasons[upgrade.Defaults] == "" {
		u.reasons[upgrade.Defaults] = "icelift writes only a constant into a statement"
	}
	maps.Copy(move.Properties, s.target.Properties)
	maps.Copy(move.Properties, deltaplan.Needs(s.target.Columns))
	return u.report.Err()
}

// reportUnreadLog names what only the log would have shown.
func (u *upgrading) reportUnreadLog(s *upgradeSource) {
	missing := "its columns, constraints and properties, which DEEP CLONE copies by itself"
	if u.step.TableComment == "" {
		missing = "its current comment, which DEEP CLONE loses, and " + missing
	}
	u.report.Addf(finding.SourceUnread, "not known: %s (%v)", missing, s.unread)
	for i := range u.out.Items {
		switch item := &u.out.Items[i]; {
		case item.Name == upgrade.TableComment && item.Fate == upgrade.Absent:
			item.Fate, item.Why = upgrade.Unknown, "the log was not read, and DEEP CLONE loses the comment: give table_comment"
		case item.Name == upgrade.TableComment && item.Fate == upgrade.Carried && u.step.TableComment == "":
			item.Why = "it is the metastore's copy, as the log was not read"
		case item.Fate == upgrade.Absent:
			item.Fate, item.Why = upgrade.Unknown, "the log was not read; DEEP CLONE copies it"
		}
	}
}

// execute runs the statements on the warehouse.
func (u *upgrading) execute(ctx context.Context) error {
	if u.dryRun {
		return nil
	}
	u.announce(Committing, Counts{})
	if err := u.ensureSchema(ctx); err != nil {
		return err
	}
	name := u.step.Target
	for i, statement := range u.out.Statements {
		if statement == name.CreateCatalog() || statement == name.CreateSchema() {
			continue
		}
		u.options.Logger.InfoContext(ctx, "running a statement", "table", name, "number", i+1)
		if err := u.Unity.Execute(ctx, statement); err != nil {
			return fmt.Errorf("statement %d of %d: %w", i+1, len(u.out.Statements), err)
		}
		if err := u.checkCreated(ctx); err != nil {
			return err
		}
	}
	u.out.Executed = true
	return nil
}

// createSchemaBySQL looks first: even with IF NOT EXISTS, CREATE CATALOG needs a privilege that
// few users have.
func (u *upgrading) createSchemaBySQL(ctx context.Context, name unity.Name) error {
	_, err := u.Unity.Catalog(ctx, name.Catalog)
	if errors.Is(err, metastore.ErrNotFound) {
		err = u.Unity.Execute(ctx, name.CreateCatalog())
	}
	if err != nil {
		return err
	}
	return u.Unity.Execute(ctx, name.CreateSchema())
}

// checkCreated keeps the later statements off a table that has taken the place of ours. An
// earlier run's CREATE OR REPLACE may have been waiting for the warehouse.
func (u *upgrading) checkCreated(ctx context.Context) error {
	made, err := u.Unity.Table(ctx, u.step.Target)
	if errors.Is(err, metastore.ErrNotFound) || err == nil && (!u.isOurs(made) || made.Properties[sqlBegunProperty] != u.begun) {
		return conflict("%s was dropped or replaced while its statements ran", u.step.Target)
	}
	if err == nil {
		u.out.Location = made.Location
	}
	return err
}
