package redistest

import "testing"

// StartSharded gives the URL of a stand-in for a Redis that is sharded behind one endpoint. It
// says that it is no Cluster, and yet refuses a command whose keys are in several slots.
func StartSharded(t testing.TB) string {
	t.Helper()
	node, err := launch(t.TempDir(), []string{"--cluster-enabled", "yes"}, busOffset)
	must(t, err)
	node.t = t
	t.Cleanup(node.Kill)

	addSlots := []any{"cluster", "addslots"}
	for slot := range slotCount {
		addSlots = append(addSlots, slot)
	}
	node.Do(addSlots...)
	must(t, awaitReply(node.Addr, "cluster_state:ok", 1, "cluster", "info"))

	endpoint := StartProxy(t, node)
	endpoint.hidesCluster.Store(true)
	return endpoint.URL
}
