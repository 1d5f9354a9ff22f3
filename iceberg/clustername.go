package iceberg

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/icelift/icelift/scan"
	"github.com/icelift/icelift/scan/finding"
	"github.com/icelift/icelift/storage"
)

// One HDFS cluster goes by its name service, its name nodes' hosts and their addresses, and no
// URI shows which names belong together. So one path under two names may be one place.

func hasClusters(scheme string) bool {
	return scheme == "hdfs" || scheme == "viewfs" || scheme == "webhdfs" || scheme == "swebhdfs"
}

// splitCluster cuts a URI's canonical form before its path. cluster is "" outside HDFS.
func splitCluster(uri string) (cluster, path string) {
	if scheme, _, _ := storage.Split(uri); !hasClusters(scheme) {
		return "", ""
	}
	uri = storage.Canonical(uri)
	_, _, path = storage.Split(uri)
	return uri[:len(uri)-len(path)], path
}

// spelling gives URIs a form in which they can be compared: storage.Canonical, or onAnyCluster.
type spelling func(uri string) string

// onAnyCluster is storage.Canonical, with one name for all HDFS clusters.
func onAnyCluster(uri string) string {
	if cluster, path := splitCluster(uri); cluster != "" {
		return "hdfs://any" + strings.TrimSuffix(path, "/")
	}
	return storage.Canonical(uri)
}

// nests reports whether one of two folders is, or lies in, the other.
func nests(a, b string) bool { return storage.Contains(a, b) || storage.Contains(b, a) }

// suspectCluster refuses an overlap that shows only onAnyCluster.
func (j *Job) suspectCluster(ours, theirs string, table fmt.Stringer) {
	j.report.Addf(finding.AmbiguousCluster, "%s may overlap %s, a folder of %s", storage.Redact(ours), storage.Redact(theirs), table)
}

// checkNamesCluster refuses a folder of a request that leaves its cluster to fs.defaultFS.
// Metastores and manifests spell it out, so no duplicate or overlap would show.
func checkNamesCluster(folders ...string) error {
	for _, folder := range folders {
		if scheme, authority, path := storage.Split(folder); authority == "" && hasClusters(scheme) {
			return invalid("%s names no cluster: spell it as the metastore does, such as %s://cluster%s", folder, scheme, path)
		}
	}
	return nil
}

// checkClusterName refuses a folder that would overlap one of a table's if their clusters were one.
func (j *Job) checkClusterName(folder string, table fmt.Stringer, folders ...string) {
	if cluster, _ := splitCluster(folder); cluster == "" {
		return
	}
	anywhere := onAnyCluster(folder)
	for _, other := range folders {
		if nests(anywhere, onAnyCluster(other)) && !nests(folder, other) {
			j.suspectCluster(folder, other, table)
			return
		}
	}
}

// checkClusterName refuses a new file whose path the table has under another cluster name.
func (h *holdings) checkClusterName(file scan.File, report *finding.Report) {
	cluster, path := splitCluster(file.URI)
	if cluster == "" || len(h.clusters) == 1 && h.clusters[cluster] {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(h.clusters)) {
		if held, _ := h.find(file, keyOf(name+path)); held && name != cluster {
			report.AddFile(finding.Finding{Code: finding.AmbiguousCluster, Message: "the table already has files with these paths on " + name}, file.URI)
		}
	}
}

func (h *holdings) noteCluster(uri string) {
	if cluster, _ := splitCluster(uri); cluster != "" {
		h.clusters[cluster] = true
	}
}
