package client

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes has room for the largest message that a gateway can be set to take, in base64.
const MaxLineBytes = 150_000_000

// A LineError says which line of a file is at fault.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Text reads a file as UTF-8, or as its byte order mark says.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// EachLine visits the lines of a file that are not blank, trimmed. A line is valid until visit returns.
func EachLine(file io.Reader, visit func(number int, line []byte) error) error {
	lines, number := bufio.NewScanner(Text(file)), 1
	lines.Buffer(make([]byte, 64<<10), MaxLineBytes)
	lines.Split(splitLines())
	for ; lines.Scan(); number++ {
		if lines.Err() != nil {
			break // the line is only what came before the error
		}
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			if err := visit(number, line); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return &LineError{number, fmt.Errorf("it is over the limit of %d bytes", MaxLineBytes)}
	}
	return lines.Err()
}

// splitLines ends a line at LF, CRLF or CR. Unlike [bufio.ScanLines] it searches each byte
// once, which matters when a line of megabytes arrives in small reads.
func splitLines() bufio.SplitFunc {
	searched, afterCR := 0, false
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		start := 0
		if afterCR && bytes.HasPrefix(data, []byte("\n")) {
			start = 1
		}
		end := len(data)
		searched = max(searched, start)
		at := bytes.IndexAny(data[searched:], "\r\n")
		if at >= 0 {
			end = searched + at
		} else if !atEOF || start == end {
			searched = end
			return 0, nil, nil
		}
		searched, afterCR = 0, end < len(data) && data[end] == '\r'
		return min(end+1, len(data)), data[start:end], nil
	}
}
