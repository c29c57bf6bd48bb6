package rsmq

import (
	"cmp"
	"slices"

	"sluice/queue"
)

const (
	defaultVTMs            = 30_000
	minMaxsize, maxMaxsize = 1024, 65536
	unlimited              = -1
)

// A result is 1 if the thing was done, and 0 if there was nothing to do it to.
type result struct {
	Result int `json:"result"`
}

// listQueues leaves out the names that these routes cannot address.
func (s *Server) listQueues(r *request) (any, error) {
	names, err := s.API.Broker.Queues.Names(r.ctx())
	names = slices.DeleteFunc(names, func(name string) bool {
		return !qnameFormat.MatchString(name) || !r.caller.Sees(name)
	})
	return map[string][]string{"queues": names}, err
}

func (f *fields) hasAttribute() bool { return given(f.VT) || given(f.Delay) || given(f.Maxsize) }

// applyTo writes the attributes that were given into a queue's settings.
func (f *fields) applyTo(settings *queue.Settings) error {
	var vtErr, delayErr, sizeErr error
	if given(f.VT) {
		settings.VisibilityTimeoutMs, vtErr = milliseconds("vt", f.VT)
	}
	if given(f.Delay) {
		settings.DelayMs, delayErr = milliseconds("delay", f.Delay)
	}
	if given(f.Maxsize) {
		size, ok := integer(f.Maxsize)
		if !ok || (size != unlimited && (size < minMaxsize || size > maxMaxsize)) {
			sizeErr = invalidValue("maxsize", minMaxsize, maxMaxsize)
		}
		settings.Maxsize = int(max(0, size))
	}
	return cmp.Or(vtErr, delayErr, sizeErr)
}

func (s *Server) createQueue(r *request) (any, error) {
	f, err := r.fields(fieldBytes)
	if err != nil {
		return nil, err
	}
	if f.hasAttribute() && !r.caller.Operator {
		return nil, errKeyChoseAttributes
	}
	settings := s.API.Broker.Queues.DefaultSettings()
	settings.VisibilityTimeoutMs, settings.Maxsize = defaultVTMs, maxMaxsize
	settings.Retry.MaxAttempts = 0 // RSMQ never gives up on a message
	if err := f.applyTo(&settings); err != nil {
		return nil, err
	}
	created, err := s.API.Broker.Queues.Create(r.ctx(), r.queue, settings)
	if err == nil && !created {
		err = errQueueExists
	}
	return result{1}, err
}

type attributes struct {
	VT         int64 `json:"vt"`
	Delay      int64 `json:"delay"`
	Maxsize    int   `json:"maxsize"`
	TotalRecv  int64 `json:"totalrecv"`
	TotalSent  int64 `json:"totalsent"`
	Created    int64 `json:"created"`
	Modified   int64 `json:"modified"`
	Msgs       int   `json:"msgs"`
	HiddenMsgs int   `json:"hiddenmsgs"`
}

func (s *Server) getAttributes(r *request) (any, error) {
	stats, err := s.API.Broker.Queues.Stats(r.ctx(), r.queue)
	hidden := stats.Delayed + stats.Unacked
	return attributes{
		VT: stats.Settings.VisibilityTimeoutMs / 1000, Delay: stats.Settings.DelayMs / 1000,
		Maxsize:   cmp.Or(stats.Settings.Maxsize, unlimited),
		TotalRecv: stats.Delivered, TotalSent: stats.Published,
		Created: stats.CreatedAt / 1000, Modified: stats.ConfiguredAt / 1000,
		Msgs: stats.Ready + hidden, HiddenMsgs: hidden,
	}, err
}

func (s *Server) setAttributes(r *request) (any, error) {
	f, err := r.fields(fieldBytes)
	if err != nil {
		return nil, err
	}
	if !f.hasAttribute() {
		return nil, errNoAttribute
	}
	// Configure alone would declare a queue that is missing.
	if err := cmp.Or(f.applyTo(&queue.Settings{}), s.requireQueue(r)); err != nil {
		return nil, err
	}
	if _, _, err := s.API.Broker.Queues.Configure(r.ctx(), r.queue, f.applyTo); err != nil {
		return nil, err
	}
	return s.getAttributes(r)
}

func (s *Server) requireQueue(r *request) error {
	return s.API.Broker.Queues.CheckExists(r.ctx(), r.queue)
}

func (s *Server) deleteQueue(r *request) (any, error) {
	return result{1}, s.API.Broker.Queues.Drop(r.ctx(), r.queue)
}
