package icelift_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/icelift/icelift"
	"github.com/icelift/icelift/iceberg"
	"github.com/icelift/icelift/metastore"
	"github.com/icelift/icelift/scan/finding"
)

func TestUpgradeRefusesALogThatWasWrittenForAnotherDefinition(t *testing.T) {
	t.Parallel()
	for _, route := range []iceberg.Route{iceberg.ByClone, iceberg.ByRewrite, iceberg.ByConvert} {
		t.Run(string(route), func(t *testing.T) {
			u, denied := newDeniedUpgrader(t)
			entry := u.to("events", "t")
			entry.TableComment, entry.TblProperties = "first", map[string]string{"tier": "gold", "delta.appendOnly": "TRUE"}
			if route == iceberg.ByClone {
				u.deltaTable("events")
			} else {
				u.daily("events")
			}
			if u.request.Allow = []finding.Code{finding.ManagedSource}; route == iceberg.ByConvert {
				entry.NewLocation, entry.InPlace = "", true
			}
			u.request.TimeZone = "Asia/Shanghai"
			if _, err := u.try(entry); !errors.Is(err, fs.ErrPermission) {
				t.Fatalf("got %v", err)
			}
			denied.Store(false)

			differs := func(what string, entry icelift.UpgradeEntry) {
				t.Helper()
				if got := u.refuses(finding.EarlierCopy, entry).Error; !strings.Contains(got, what) {
					t.Errorf("%q does not name %s", got, what)
				}
			}
			changed := entry
			changed.TableComment = "second"
			differs("the comment", changed)
			for _, properties := range []map[string]string{{"tier": "silver", "delta.appendOnly": "TRUE"}, {"delta.appendOnly": "TRUE"}} {
				changed = entry
				changed.TblProperties = properties
				differs("property tier", changed)
			}
			changed.TblProperties = map[string]string{"tier": "gold", "delta.appendOnly": "TRUE", "delta.feature.v2Checkpoint": "supported"}
			differs("the protocol", changed)
			if route != iceberg.ByClone {
				columns := u.entry("events").Storage.Columns
				u.alter("events", func(e *metastore.Table) {
					e.Storage.Columns = append(e.Storage.Columns, metastore.Column{Name: "more", Type: "int"})
				})
				differs("the columns", entry)
				u.alter("events", func(e *metastore.Table) { e.Storage.Columns = columns })
				u.request.TimeZone = "UTC"
				differs("the time zone", entry)
				u.request.TimeZone = ""
			}
			if done := u.upgrade(entry); reports(done, finding.EarlierCopy) || u.registered("t").Comment != "first" {
				t.Errorf("%+v", done)
			}
		})
	}
}

func TestUpgradeBySQLResumesWithTheConfigurationAsItIsNow(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"t", "events"} {
		u, d := onDatabricks(t)
		entry := icelift.UpgradeEntry{OldTableName: source, NewTableName: "main.s.t", TableComment: "first", TblProperties: map[string]string{"tier": "gold"}}
		d.failAt = "ALTER"
		if _, err := u.try(entry); err == nil {
			t.Fatal("all statements ran")
		}
		d.failAt = "nothing"
		entry.TableComment, entry.TblProperties = "second", map[string]string{"tier": "silver"}
		u.upgrade(entry)
		if got := d.table(); got.comment != "second" || got.properties["tier"] != "silver" {
			t.Errorf("%s: %+v", source, got)
		}
	}
}
