package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"sluice/test/rig"
)

// Execution is n8n's own record of one run of a workflow.
type Execution struct {
	ID                   json.Number
	Status               string // success, error, crashed, canceled, waiting, running or new
	StartedAt, StoppedAt time.Time
	Data                 struct {
		ResultData struct {
			RunData map[string][]nodeRun
			Error   struct{ Message, Description string }
		}
	}
}

type nodeRun struct {
	StartTime int64
	Data      struct {
		Main [][]struct{ JSON json.RawMessage }
	}
}

// Output decodes the first item that a node produced.
func (e Execution) Output(node string, item any) error {
	runs := e.Data.ResultData.RunData[node]
	if len(runs) == 0 || len(runs[0].Data.Main) == 0 || len(runs[0].Data.Main[0]) == 0 {
		return fmt.Errorf("node %q gave no item in an execution that ended as %s", node, e.Status)
	}
	return json.Unmarshal(runs[0].Data.Main[0][0].JSON, item)
}

// Outputs decodes all the items of a node's first output, in its first run.
func Outputs[T any](e Execution, node string) ([]T, error) {
	if err := e.Output(node, new(T)); err != nil {
		return nil, err
	}
	raw := e.Data.ResultData.RunData[node][0].Data.Main[0]
	items := make([]T, len(raw))
	for i := range raw {
		if err := json.Unmarshal(raw[i].JSON, &items[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// Reached is when a node first began, or the zero time if it never did.
func (e Execution) Reached(node string) time.Time {
	runs := e.Data.ResultData.RunData[node]
	if len(runs) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(runs[0].StartTime)
}

// Executions returns a workflow's executions that have the given status, oldest first.
// An empty status means any but running.
func (n *N8N) Executions(workflowID, status string) []Execution {
	n.t.Helper()
	if status == "waiting" && n.OlderThan(2, 30) {
		return n.parked(workflowID)
	}
	query := url.Values{"workflowId": {workflowID}, "includeData": {"true"}, "limit": {"250"}}
	// An older n8n cannot filter by the other two.
	if status != "" && status != "new" && status != "crashed" {
		query.Set("status", status)
	}
	var executions []Execution
	for {
		page := rig.As[struct {
			Data       []Execution
			NextCursor string
		}](n.Get("/api/v1/executions?" + query.Encode()))
		executions = append(executions, page.Data...)
		if page.NextCursor == "" {
			slices.Reverse(executions)
			return slices.DeleteFunc(executions, func(e Execution) bool { return status != "" && e.Status != status })
		}
		query.Set("cursor", page.NextCursor)
	}
}

// parked gives the last 100, by the editor's list. Before n8n 2.30 the public list leaves them out.
func (n *N8N) parked(workflowID string) []Execution {
	n.t.Helper()
	filter := fmt.Sprintf(`{"workflowId": %q, "status": ["waiting"]}`, workflowID)
	query := url.Values{"filter": {filter}, "limit": {"100"}}
	list := rig.As[struct{ Data struct{ Results []Execution } }](n.Get("/rest/executions?" + query.Encode()))
	var executions []Execution
	for _, listed := range slices.Backward(list.Data.Results) {
		reply := n.Do(http.MethodGet, "/api/v1/executions/"+listed.ID.String()+"?includeData=true", nil)
		if reply.Status != http.StatusNotFound { // it may have ended unsaved meanwhile
			executions = append(executions, rig.As[Execution](reply))
		}
	}
	return executions
}

// AwaitExecutions waits until at least count executions have the given status, and returns them all.
func (n *N8N) AwaitExecutions(workflowID, status string, count int) []Execution {
	n.t.Helper()
	var executions []Execution
	rig.Await(n.t, fmt.Sprintf("%d executions with status %q", count, status), func() (int, bool) {
		executions = n.Executions(workflowID, status)
		return len(executions), len(executions) >= count
	})
	return executions
}

// Peak is the most executions that ran at once, each counted from its start until end.
func Peak(executions []Execution, end func(Execution) time.Time) int {
	peak := 0
	for _, e := range executions {
		running := 0
		for _, other := range executions {
			if !other.StartedAt.After(e.StartedAt) && end(other).After(e.StartedAt) {
				running++
			}
		}
		peak = max(peak, running)
	}
	return peak
}

// Stopped is the usual end for [Peak].
func Stopped(e Execution) time.Time { return e.StoppedAt }
