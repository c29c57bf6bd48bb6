package faults_test

import (
	"fmt"
	"net"
	"strings"

	"sluice/test/rig"
)

const (
	descriptorLimit = 1024
	idleConnections = 1100
)

var noDescriptors = fault{"idle connections outnumber a gateway's descriptors", 2, afterOutage, func(r *trial) {
	gateway := r.gateways[r.anyGateway()]
	gateway.Stop()
	// ulimit lowers the hard limit too, so the gateway cannot raise it.
	withLimit := fmt.Sprint("ulimit -n ", descriptorLimit, ` && exec "$0"`)
	gateway.RestartProgram([]string{"sh", "-c", withLimit, rig.Binary(r)})

	idle := make([]net.Conn, idleConnections)
	for i := range idle {
		var err error
		idle[i], err = net.Dial("tcp", strings.TrimPrefix(gateway.URL, "http://"))
		must(r, err)
	}
	r.await("the gateway to accept a message", func() bool { return r.publishBatch(gateway, plainQueue, []string{""}) })
	sent, _ := r.ledger.totals()
	for _, w := range r.workloads {
		r.awaitDelivery(w, sent)
	}
	for _, conn := range idle {
		_ = conn.Close() // the gateway may have hung up first
	}

	gateway.Stop()
	if strings.Contains(gateway.Log(), "too many open files") {
		r.Error("the gateway ran out of descriptors")
	}
	gateway.RestartProgram(nil)
}}
