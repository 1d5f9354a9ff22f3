package finding

import (
	"maps"
	"slices"
	"strings"
)

// Code names a kind of finding. It is an error, so that errors.Is(err, code)
// tells whether a refusal was for that reason.
type Code string

// Error makes a code a target for [errors.Is].
func (c Code) Error() string { return string(c) }

// Tables that are not plain Hive tables of Parquet, ORC or Avro files.
const (
	View                Code = "view"
	AlreadyIceberg      Code = "already-iceberg"
	BackupTable         Code = "backup-table"
	Transactional       Code = "transactional-table"
	DeltaTable          Code = "delta-table"
	HudiTable           Code = "hudi-table"
	PaimonTable         Code = "paimon-table"
	StreamingSink       Code = "streaming-sink"
	SymlinkTable        Code = "symlink-table"
	UnsupportedFormat   Code = "unsupported-format"
	UnsupportedLocation Code = "unsupported-location"
	UnsupportedType     Code = "unsupported-type"
	InvalidSchema       Code = "invalid-schema"
)

// Files that cannot be read.
const (
	UnreadableFile  Code = "unreadable-file"
	EncryptedFile   Code = "encrypted-file"
	UnsupportedFile Code = "unsupported-file"
	ArchivedFile    Code = "archived-file"
	ErasureCoded    Code = "erasure-coded"
)

// Files that Iceberg readers would read differently.
const (
	TypeMismatch    Code = "type-mismatch"
	DecimalScale    Code = "decimal-scale"
	FieldIDClash    Code = "field-id-clash"
	AmbiguousName   Code = "ambiguous-name"
	NamelessColumns Code = "nameless-columns"
	RenamedColumn   Code = "renamed-column"
	AvroKeys        Code = "avro-partition-keys"
	ColumnDefault   Code = "column-default"
	SharedFolder    Code = "shared-folder"
	AncientDates    Code = "ancient-dates"
	UncheckedDates  Code = "unchecked-dates"
	UncheckedValues Code = "unchecked-values"
	PaddedChar      Code = "padded-char"
	Collation       Code = "collation"
	TimeZoneNeeded  Code = "time-zone-needed"
	MixedTimestamps Code = "mixed-timestamps"
	Nanoseconds     Code = "nanoseconds"
	LossyCast       Code = "lossy-cast"
	Unconvertible   Code = "unconvertible"
	RequiredColumn  Code = "required-column"
)

// States in which an operation cannot go on.
const (
	NameTaken           Code = "name-taken"
	LocksUnavailable    Code = "locks-unavailable"
	NotMigrated         Code = "not-migrated"
	OtherCatalog        Code = "other-catalog"
	BackupMissing       Code = "backup-missing"
	IcebergChanges      Code = "iceberg-changes"
	MissingFiles        Code = "missing-files"
	LateFiles           Code = "late-files"
	UnaccountedFiles    Code = "unaccounted-files"
	OverlappingLocation Code = "overlapping-location"
	AmbiguousCluster    Code = "ambiguous-cluster"
	SchemaMismatch      Code = "schema-mismatch"
	PartitionMismatch   Code = "partition-mismatch"
	DuplicateFiles      Code = "duplicate-files"
	ReplacedFiles       Code = "replaced-files"
	ReusedPaths         Code = "reused-paths"
	ForeignCommit       Code = "foreign-commit"
	NotCutOver          Code = "not-cut-over"
	FilesInUse          Code = "files-in-use"
	SourceMissing       Code = "source-missing"
	OwnedElsewhere      Code = "owned-elsewhere"
)

// What the operator should know.
const (
	TimestampKind      Code = "timestamp-kind"
	NameAliases        Code = "name-aliases"
	FieldIDsAdopted    Code = "field-ids-adopted"
	UnreadColumn       Code = "unread-column"
	VoidColumn         Code = "void-column"
	PartitionValue     Code = "partition-value"
	EmptyPartition     Code = "empty-partition"
	OutsideLocation    Code = "outside-location"
	StrayFiles         Code = "stray-files"
	OtherPaths         Code = "other-paths"
	BucketingDropped   Code = "bucketing-dropped"
	ConstraintsDropped Code = "constraints-dropped"
	SecretProperty     Code = "secret-property"
	ParameterLimit     Code = "parameter-limit"
	Rewritten          Code = "rewritten"
	NulledCells        Code = "nulled-cells"
	ReaderLimit        Code = "reader-limit"
	VectorizationOff   Code = "vectorization-off"
	EngineSupport      Code = "engine-support"
	AccessPolicies     Code = "access-policies"
	SourceOwnsFiles    Code = "source-owns-files"
	CleanupFailed      Code = "cleanup-failed"
)

type rule struct {
	severity  Severity
	allowable bool
	advice    string
}

// RewriteAdvice is the next step for whatever a rewrite of the files mends.
const RewriteAdvice = "Run again with --rewrite-incompatible, or make a shadow table."

const copyTable = "Copy the table with CREATE TABLE ... USING iceberg AS SELECT in an engine that reads it."

var rules = joined(hiveRules, deltaRules, upgradeRules, warehouseRules)

func joined(sets ...map[Code]rule) map[Code]rule {
	all := map[Code]rule{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

var hiveRules = map[Code]rule{
	View:                {Blocker, false, "Migrate the tables that it reads; the view can stay as it is."},
	AlreadyIceberg:      {Blocker, false, "There is nothing to migrate."},
	BackupTable:         {Blocker, false, "Name the migrated table, not its backup."},
	Transactional:       {Blocker, false, "Make a shadow table through Trino (--engine trino). If only its folders are transactional, copy it with CREATE TABLE ... AS SELECT."},
	DeltaTable:          {Blocker, false, copyTable},
	HudiTable:           {Blocker, false, copyTable},
	PaimonTable:         {Blocker, false, copyTable},
	StreamingSink:       {Blocker, false, copyTable},
	SymlinkTable:        {Blocker, false, copyTable},
	UnsupportedFormat:   {Blocker, false, "Make a shadow table through a cluster (--engine trino or spark). Copy a table with a storage handler by CREATE TABLE ... AS SELECT."},
	UnsupportedLocation: {Blocker, false, "Configure a store for this location, or move the data to one that icelift reaches."},
	UnsupportedType:     {Blocker, false, "Copy the table with CREATE TABLE AS SELECT, casting this column to a type that Iceberg has."},
	InvalidSchema:       {Blocker, false, "Repair the table's definition in the metastore, then run again."},

	UnreadableFile:  {Blocker, false, "Restore or remove these files, or wait until their writer is done, then run again."},
	EncryptedFile:   {Blocker, false, copyTable},
	UnsupportedFile: {Blocker, false, copyTable},
	ArchivedFile:    {Blocker, false, "Restore these objects from the archive tier, then run again."},
	ErasureCoded:    {Blocker, false, "Copy these files to a folder with a replication policy, then run again."},

	TypeMismatch:    {Blocker, false, RewriteAdvice},
	DecimalScale:    {Blocker, false, RewriteAdvice},
	FieldIDClash:    {Blocker, false, RewriteAdvice},
	AmbiguousName:   {Blocker, false, RewriteAdvice},
	NamelessColumns: {Blocker, true, RewriteAdvice + " If only Trino reads the table, allow nameless-columns."},
	RenamedColumn:   {Blocker, true, "To go by position, set the table property orc.force.positional.evolution=true, or parquet.column.index.access=true for Parquet. To go by name, allow renamed-column."},
	AvroKeys:        {Blocker, true, RewriteAdvice + " If no Trino from before October 2025 reads the table, allow avro-partition-keys."},
	ColumnDefault:   {Blocker, false, RewriteAdvice},
	SharedFolder:    {Blocker, false, RewriteAdvice + " Or drop one of the partitions without its data."},
	AncientDates:    {Blocker, true, RewriteAdvice + " If these values may shift, allow ancient-dates."},
	UncheckedDates:  {Blocker, true, "Allow unchecked-dates to migrate without reading this column."},
	UncheckedValues: {Blocker, true, "Allow unchecked-values to read this column only where a footer points to such a value."},
	PaddedChar:      {Blocker, true, RewriteAdvice + " If queries do not rely on the padding, allow padded-char."},
	Collation:       {Blocker, true, "If the queries will name the collation themselves, allow collation."},
	TimeZoneNeeded:  {Blocker, false, "Give the time zone in which the table is queried (--time-zone)."},
	MixedTimestamps: {Blocker, true, RewriteAdvice + " If the values may shift, allow mixed-timestamps."},
	Nanoseconds:     {Blocker, true, "If microseconds are enough, allow nanoseconds. Otherwise copy the table in Hive or Trino, with this column as a string."},
	LossyCast:       {Blocker, true, "Choose a wider type. To round, cut or null such values, allow lossy-cast."},
	Unconvertible:   {Blocker, false, "Give the column a type that its files can be read as, rewrite them with an engine that reads them, or drop the column from a shadow table."},
	RequiredColumn:  {Blocker, false, "Make the target's column optional, or leave these files out."},

	NameTaken:           {Blocker, false, "Rename or drop the other table, or choose another name, then run again."},
	LocksUnavailable:    {Blocker, true, "Create the metastore's transaction tables, or stop the table's writers and allow locks-unavailable."},
	NotMigrated:         {Blocker, false, "Check the table's name."},
	OtherCatalog:        {Blocker, false, "Run again with the catalog that holds the Iceberg table."},
	BackupMissing:       {Blocker, false, "Without its backup entry a table cannot go back to Hive. Finalize it."},
	IcebergChanges:      {Blocker, true, "To give these changes up, allow iceberg-changes; the newer files are kept aside."},
	MissingFiles:        {Blocker, true, "Restore the files. To go on without their rows, allow missing-files."},
	LateFiles:           {Blocker, true, "Stop the Hive writer and run sync, which adopts them. To leave them out, allow late-files."},
	UnaccountedFiles:    {Blocker, true, "Move them away: orphan removal and DROP TABLE could delete them. To accept that, allow unaccounted-files."},
	OverlappingLocation: {Blocker, false, "Choose a location of its own for the new table."},
	AmbiguousCluster:    {Blocker, true, "If they are one cluster, spell it as the metastore and the table do. If they are two, allow ambiguous-cluster."},
	SchemaMismatch:      {Blocker, false, "Change the Iceberg table's schema to match, or abort it and take a new snapshot."},
	PartitionMismatch:   {Blocker, false, "Give the target a partition spec of the source's keys, with identity transforms."},
	DuplicateFiles:      {Blocker, false, "Skip them (--skip-duplicates), or narrow the partition filter."},
	ReplacedFiles:       {Blocker, true, "If they hold the same rows as before, allow replaced-files."},
	ReusedPaths:         {Blocker, true, "Rename the files, or move them away. If only Spark's procedure will expire the table's snapshots, allow reused-paths."},
	ForeignCommit:       {Blocker, false, "If applications write both tables, verify at row depth and cut over without syncing. Otherwise abort and take a new snapshot."},
	NotCutOver:          {Blocker, false, "Cut over first, or abort to remove the Iceberg table."},
	FilesInUse:          {Blocker, false, "Abort or drop the other table first."},
	SourceMissing:       {Blocker, false, "Check that the metastore is the one that holds the source."},
	OwnedElsewhere:      {Blocker, true, "Drop that entry without its data first. If only one of them will ever be written, allow owned-elsewhere."},

	TimestampKind:      {Notice, false, ""},
	NameAliases:        {Notice, false, "Readers that ignore schema.name-mapping.default will not find these columns."},
	FieldIDsAdopted:    {Notice, false, ""},
	UnreadColumn:       {Warning, false, "If the column was renamed, and your engine reads by position, rewrite these files with that engine first."},
	VoidColumn:         {Notice, false, ""},
	PartitionValue:     {Warning, false, "To keep the value, rename the partition first."},
	EmptyPartition:     {Notice, false, ""},
	OutsideLocation:    {Warning, false, "Iceberg's orphan removal does not look there, and some engines read only below the table's location."},
	StrayFiles:         {Warning, false, "If they hold rows that you want, add their partitions first. They block finalize."},
	OtherPaths:         {Notice, false, ""},
	BucketingDropped:   {Notice, false, "Joins lose their bucketed plans; results do not change."},
	ConstraintsDropped: {Warning, false, "They stay on the backup entry. Check such rules in the jobs that write the table."},
	SecretProperty:     {Warning, false, "Give engines their credentials in their own configuration."},
	ParameterLimit:     {Warning, false, "Java engines copy every property there when they commit: widen TABLE_PARAMS.PARAM_VALUE before they write."},
	Rewritten:          {Notice, false, ""},
	NulledCells:        {Warning, false, "Their text is only in the source's files: look at it before you delete those."},
	ReaderLimit:        {Warning, false, "Try these queries on a snapshot table with your release of that engine, or make a shadow table."},
	VectorizationOff:   {Notice, false, "Keep the property for as long as the table has these files, or make a shadow table."},
	EngineSupport:      {Notice, false, "Set up Iceberg in every engine that uses the table. Hive 2 and 3 also need the property engine.hive.enabled=true."},
	SourceOwnsFiles:    {Warning, false, "Before you drop the source, set EXTERNAL=TRUE and external.table.purge=false on it."},
	CleanupFailed:      {Warning, false, "The table is not affected. Run the command again to retry."},
	AccessPolicies:     {Notice, false, "Extend such policies to the backup until you finalize."},
}

// Codes lists every code, in order.
func Codes() []Code { return slices.Sorted(maps.Keys(rules)) }

// Severity returns the code's usual severity, or "" if there is no such code.
func (c Code) Severity() Severity { return rules[c].severity }

// Allowable reports whether a request may accept this blocker.
func (c Code) Allowable() bool { return rules[c].allowable }

// Lasting reports whether allowing this blocker speaks of the source's values, and so holds
// for its later files too.
func (c Code) Lasting() bool {
	return slices.Contains([]Code{AncientDates, UncheckedDates, UncheckedValues, PaddedChar, Collation, MixedTimestamps, Nanoseconds, NamelessColumns, RenamedColumn, AvroKeys, LossyCast}, c)
}

// Rewritable reports whether a rewrite of the files mends this blocker.
func (c Code) Rewritable() bool { return strings.HasPrefix(rules[c].advice, RewriteAdvice) }

// Advice returns what to do about a finding with this code.
func (c Code) Advice() string { return rules[c].advice }
