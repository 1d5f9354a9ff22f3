package delta

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// Commit is version 0 of a new table, but for its files.
type Commit struct {
	// Operation and Parameters are what DESCRIBE HISTORY shows.
	Operation    string
	Parameters   map[string]string
	Protocol     Protocol
	Metadata     Metadata
	Transactions []Transaction
	Domains      []Domain
}

// NewCommit starts a table that has no feature and no schema yet.
func NewCommit(operation string) *Commit {
	return &Commit{
		Operation: operation, Parameters: map[string]string{}, Protocol: Protocol{MinReaderVersion: 1, MinWriterVersion: 2},
		Metadata: Metadata{
			ID: uuid.NewString(), Format: Format{Provider: "parquet", Options: map[string]string{}},
			Configuration: map[string]string{}, CreatedTime: time.Now().UnixMilli(),
		},
	}
}

// FirstCommitURI returns where a table's version 0 goes. It must never replace a file.
func FirstCommitURI(location string) string {
	return storage.Join(location, LogFolder, strings.Repeat("0", versionDigits)+".json")
}

// RelativePath spells a path below the table's folder as the log does.
func RelativePath(path string) string {
	// A colon would start a scheme, and some readers take a plus sign for a space.
	return strings.ReplaceAll(strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), ":", "%3A"), "+", "%2B")
}

type commitInfoLine struct {
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitempty"`
	Timestamp         int64             `json:"timestamp"`
	Operation         string            `json:"operation"`
	Parameters        map[string]string `json:"operationParameters"`
	Engine            string            `json:"engineInfo"`
	TransactionID     string            `json:"txnId"`
}

// actionLine has one member set.
type actionLine struct {
	Add         *File           `json:"add,omitempty"`
	Info        *commitInfoLine `json:"commitInfo,omitempty"`
	Protocol    *Protocol       `json:"protocol,omitempty"`
	Metadata    *Metadata       `json:"metaData,omitempty"`
	Transaction *Transaction    `json:"txn,omitempty"`
	Domain      *Domain         `json:"domainMetadata,omitempty"`
}

const rowTrackingDomain = "delta.rowTracking"

// Write streams the commit to w. files calls add for each data file, one at a time.
func (c *Commit) Write(w io.Writer, files func(add func(File) error) error) error {
	metadata := c.Metadata
	metadata.PartitionColumns = append([]string{}, metadata.PartitionColumns...)
	info := &commitInfoLine{Timestamp: time.Now().UnixMilli(), Operation: c.Operation, Parameters: c.Parameters, Engine: "icelift", TransactionID: uuid.NewString()}
	if c.Protocol.supports("inCommitTimestamp") && strings.EqualFold(metadata.Configuration["delta.enableInCommitTimestamps"], "true") {
		info.InCommitTimestamp = info.Timestamp
	}
	lines := []actionLine{{Info: info}, {Protocol: &c.Protocol}, {Metadata: &metadata}}
	for _, t := range c.Transactions {
		lines = append(lines, actionLine{Transaction: &t})
	}
	for _, d := range c.Domains {
		lines = append(lines, actionLine{Domain: &d})
	}
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	for _, line := range lines {
		if err := out.Encode(line); err != nil {
			return err
		}
	}
	// Row tracking is suspended while the feature is being dropped, and no file may get ids then.
	tracksRows := c.Protocol.supports("rowTracking") && !strings.EqualFold(metadata.Configuration["delta.rowTrackingSuspended"], "true")
	var nextRowID int64
	err := files(func(f File) error {
		f.DataChange, f.BaseRowID, f.DefaultRowCommitVersion = true, nil, nil
		if tracksRows {
			rows, counted := f.StoredRows()
			if !counted {
				return &Error{finding.DeltaFeature, "it has the feature rowTracking, and its log does not count the rows of " + storage.Redact(f.URI)}
			}
			f.BaseRowID, f.DefaultRowCommitVersion = new(nextRowID), new(int64)
			nextRowID += rows
		}
		return out.Encode(actionLine{Add: &f})
	})
	if err != nil || nextRowID == 0 {
		return err
	}
	return out.Encode(actionLine{Domain: &Domain{Domain: rowTrackingDomain, Configuration: fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, nextRowID-1)}})
}

// StoredRows returns the rows in the file, deleted ones too, if its statistics count them.
func (f *File) StoredRows() (rows int64, counted bool) {
	stats, err := parseObject(f.Stats)
	if err != nil {
		return 0, false
	}
	var d decoder
	if rows = d.integer(member(stats, "numRecords")); d.err != nil || rows < 0 {
		return 0, false
	}
	return rows, true
}
