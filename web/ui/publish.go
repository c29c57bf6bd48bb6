package ui

import (
	"sluice/queue"
)

func (u *UI) publish(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	draft := queue.Draft{Payload: queue.Payload{Bytes: `{"hello": "world"}`}}
	f := r.publishForm(&draft)
	var receipt queue.Receipt
	if r.submit(f, func() (err error) {
		receipt, err = u.Broker.Messages.Publish(r.ctx, r.queue, draft)
		return err
	}) {
		return r.done(messageURL(r.queue, receipt.ID), "Published. This page follows the message.")
	}
	return r.show("form", "Publish a message", f)
}

func (r *request) publishForm(draft *queue.Draft) *form {
	var priority int
	var job queue.Membership
	return &form{
		Submit: "Publish message",
		finish: func() {
			if priority != 0 {
				draft.Priority = &priority
			}
			if job != (queue.Membership{}) {
				draft.Job = &job
			}
		},
		Sections: []section{
			{Fields: []*field{data(&draft.Payload.Bytes)}},
			{Title: "Id, key and time", Fields: []*field{
				text("id", "Id", &draft.ID).example("Generated"),
				text("key", "Key", &draft.Key).example("None").hint("Messages of one key run one at a time, in order."),
				instant("runAt", "Run at", &draft.RunAt, r.zone()),
			}},
			{Title: "Group, priority and expiry", Fields: []*field{
				groupField(&draft.Group), priorityField(&priority),
				optionalDuration("expireAfterMs", "Expire after", &draft.ExpireAfterMs).unit("min").
					example("The queue's setting").hint(expiryHint + " 0 is never."),
				instant("expiresAt", "Or expire at", &draft.ExpiresAt, r.zone()),
			}},
			{Title: "Result and job", Fields: []*field{
				keepResultField(&draft.KeepResult),
				r.thenField(&draft.Then).hint("Gets a report with the result, or one for the whole job."),
				text("job.id", "Job", &job.ID).example("None").hint("The same id in each of the job's messages."),
				number("job.total", "Messages in the job", &job.Total),
			}},
		},
	}
}

// The rest of this file is shared with the form of a schedule.

const expiryHint = "It goes dead if it still waits this long after it fell due."

func groupField(into *string) *field {
	return text("group", "Group", into).example("None").hint("Whose it is, such as a tenant's. Groups take turns.")
}

func priorityField(into *int) *field {
	f := number("priority", "Priority", into).hint("From -100 to 100. The highest goes first.")
	f.Kind = "text" // a phone's number pad may have no minus sign
	return f
}

func keepResultField(into *bool) *field {
	return either("keepResult", "Result", into, "Not kept, unless it is reported", "Kept").
		hint("The answer that ends the message.")
}

func (r *request) thenField(into *string) *field {
	f := text("then", "Then report to queue", into).example("None")
	f.Options = r.queueNames()
	return f
}
