package faults_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"sluice/test/rig"
)

// consumeByREST makes one long poll. It asks for more than the cap, so that only the cap holds it back.
func (r *trial) consumeByREST(w *workload, name string, gateway int) error {
	reply, err := r.gateways[gateway].Try(http.MethodPost, w.path()+"/consume", rig.JSON{
		"consumerId": name, "count": 2 * w.cap, "waitMs": 500, "visibilityTimeoutMs": leaseLength.Milliseconds(),
	})
	if err != nil {
		return err
	}
	var answer struct{ Messages []pulledMessage }
	if !reply.OK() || json.Unmarshal(reply.Body, &answer) != nil {
		// 408 is a fair answer too, if the machine stalled this client in the middle of its request.
		if reply.Status != http.StatusServiceUnavailable && reply.Status != http.StatusRequestTimeout {
			r.ledger.violate(wrongAnswer, "consume: %s", reply)
		}
		return errors.New(reply.String())
	}
	for _, m := range answer.Messages {
		d := r.beginPulled(w, gateway, m)
		if d == nil {
			continue
		}
		r.consumers.Go(func() {
			r.process(w, d)
			// A lease promises nothing after its deadline. The store is on this machine, and has its clock.
			if time.Now().UnixMilli() >= m.VisibleAt {
				r.ledger.excuse(d)
			}
			r.settleByURL(m, d.verb())
		})
	}
	return nil
}
