package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"sluice/queue"
	"sluice/web/client"
	"sluice/web/words"
)

// maxReportedErrors is how many bad lines are listed.
const maxReportedErrors = 20

// A filePublisher sends a file's lines in batches, and counts what becomes of them.
type filePublisher struct {
	session
	command  *publishCommand
	envelope []byte
	in       *input
	total    int // of lines, with those before --from-line, so that a job is carried on with the same total

	bodies [][]byte // not yet sent
	lines  []int
	size   int

	tally struct {
		Published int `json:"published"`
		Skipped   int `json:"skipped"`
		Refused   int `json:"refused"`
	}
	firstError error
}

// publishFile sends nothing until every line has been read.
func (c *publishCommand) publishFile(ctx context.Context, s session, envelope []byte) error {
	in, err := openInput(ctx, c.File)
	if err != nil {
		return err
	}
	defer in.close()
	p := &filePublisher{session: s, command: c, envelope: envelope, in: in}
	if err := p.check(ctx); err != nil {
		return err
	}
	if c.Job != "" && c.JobTotal == 0 && p.total > 0 {
		if p.envelope, err = c.envelope(p.total); err != nil {
			return err
		}
	}
	err = p.send(ctx)
	return cmp.Or(err, s.report(p.tally, "Published %s; skipped %s, refused %s.",
		words.Plural(p.tally.Published, "message"), words.Count(p.tally.Skipped), words.Count(p.tally.Refused)))
}

func (p *filePublisher) eachLine(ctx context.Context, doing string, visit func(line int, text []byte) error) error {
	return p.in.read(ctx, doing, func(file io.Reader) error {
		p.total = 0
		return client.EachLine(file, func(line int, text []byte) error {
			p.total++
			if line < p.command.FromLine {
				return nil
			}
			return visit(line, text)
		})
	})
}

func (p *filePublisher) check(ctx context.Context) error {
	count, advice := 0, ""
	err := p.eachLine(ctx, "Checking", func(line int, text []byte) error {
		count++
		if count == 1 && text[0] == '[' && !p.command.Text {
			advice = " For a message from each member of an array, pass it through jq -c '.[]'."
		}
		if _, err := p.command.body(p.envelope, text); err != nil {
			p.refuse(line, err)
		}
		return nil
	})
	switch {
	case err != nil:
	case p.tally.Refused > 0:
		err = exitWith(exitBadInput,
			"nothing was published, because %s has %s; it needs one JSON value on each line.%s", p.in.name,
			words.Plural(p.tally.Refused, "bad line"), advice)
	case count == 1 && advice != "":
		remark("The only line is an array, which is published as one message.%s", advice)
	}
	return err
}

func (p *filePublisher) send(ctx context.Context) error {
	err := p.eachLine(ctx, "Publishing", func(line int, text []byte) error {
		body, err := p.command.body(p.envelope, text)
		if err != nil { // the file has changed since it was checked
			return cmp.Or[error](p.flush(ctx), &client.LineError{Line: line, Err: err})
		}
		if len(p.bodies) == queue.MaxBatch || p.size+len(body) > client.BatchBytes {
			if err := p.flush(ctx); err != nil {
				return err
			}
		}
		p.bodies, p.lines, p.size = append(p.bodies, body), append(p.lines, line), p.size+len(body)
		return nil
	})
	if err == nil {
		err = p.flush(ctx)
	} else if len(p.lines) > 0 {
		err = fmt.Errorf("stopped at line %d; carry on with --from-line %[1]d: %w", p.lines[0], err)
	}
	if err == nil && p.firstError != nil {
		err = exitWith(exitCodeOf(p.firstError), "the gateway refused %s, and stored %d",
			words.Plural(p.tally.Refused, "line"), p.tally.Published)
		if p.command.Job != "" && p.tally.Published > 0 {
			remark(`The job waits for the refused lines; "gateway job close" has it reported without them.`)
		}
	}
	return err
}

func (p *filePublisher) refuse(line int, err error) {
	p.tally.Refused++
	if p.tally.Refused <= maxReportedErrors {
		if IsTerminal(os.Stderr) {
			fmt.Fprint(os.Stderr, "\r\033[K") // the progress bar
		}
		remark("%s:%d: %v", p.in.name, line, err)
	}
	p.firstError = cmp.Or(p.firstError, err)
}

// flush goes on past a line that is at fault itself, and stops where the queue or the store has no room.
func (p *filePublisher) flush(ctx context.Context) (err error) {
	if len(p.bodies) == 0 {
		return nil
	}
	defer func() { p.bodies, p.lines, p.size = p.bodies[:0], p.lines[:0], 0 }()
	results, err := p.Publish(ctx, p.command.Queue, p.bodies)
	if client.StatusOf(err) == http.StatusRequestEntityTooLarge && len(p.bodies) == 1 {
		p.refuse(p.lines[0], err)
	} else if err != nil {
		return fmt.Errorf("stopped at line %d; the lines from there to %d may or may not have been stored: %w",
			p.lines[0], p.lines[len(p.lines)-1], err)
	}
	err = nil
	for i, result := range results {
		refusal := result.Err()
		switch {
		case refusal != nil && err == nil && exitCodeOf(refusal) == exitTryAgain:
			err = fmt.Errorf("stopped at line %d; carry on with --from-line %[1]d: %w", p.lines[i], refusal)
		case refusal != nil && err == nil:
			p.refuse(p.lines[i], refusal)
		case refusal != nil:
		case result.Skipped:
			p.tally.Skipped++
		default:
			p.tally.Published++
		}
	}
	return err
}
