// Package expression compiles and runs the expressions of sources and targets. They are in the Expr
// language, except that a missing field is no error.
package expression

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
)

// An Expression is ready to run. Nil stands for one that was left out.
type Expression struct {
	field   string
	advice  string // on any JavaScript in it, which is then the likely cause of an error
	program *vm.Program
	reads   reads
}

// Reads reports whether the expression uses one of its scope's names.
func (e *Expression) Reads(name string) bool { return e != nil && e.reads.has(name) }

// Paths gives what the expression reads, as far as that is constant, each like body.items.0.sku.
func (e *Expression) Paths() (paths []string) {
	if e != nil {
		for _, p := range e.reads.paths {
			paths = append(paths, p.String())
		}
	}
	return paths
}

// Value runs an expression. It fails if that reads a body which was not understood, where
// a missing field would pass for one that the sender left out.
func (e *Expression) Value(scope *Scope) (any, error) {
	if e == nil {
		return nil, nil
	}
	body, values := scope.Body, scope.Values
	if body.Err != nil && (e.reads.fields || (body.Value == nil && e.Reads("body"))) {
		return nil, fmt.Errorf("%s failed: %w", e.field, body.Err)
	}
	if body.XML != "" && !e.reads.fields && e.Reads("body") {
		values = maps.Clone(values)
		values["body"] = body.XML // as in: body contains "<paid/>"
	}
	value, err := expr.Run(e.program, values)
	if err != nil {
		return nil, fmt.Errorf("%s failed: %s", e.field, e.explain(err))
	}
	return value, nil
}

// Holds runs a condition. One that was left out holds.
func (e *Expression) Holds(scope *Scope) (bool, error) {
	if e == nil {
		return true, nil
	}
	value, err := e.Value(scope)
	truth, isBool := value.(bool)
	switch {
	case err != nil:
		return false, err
	case !isBool && value != nil:
		return false, fmt.Errorf("%s gave neither true nor false; to ask whether a field is there, add != nil", e.field)
	case !truth && e.readsDamagedText(scope):
		return false, e.damageError()
	}
	return truth, nil
}

// Text runs an id, a key or a group. Empty means none.
func (e *Expression) Text(scope *Scope) (string, error) {
	value, err := e.Value(scope)
	switch value := value.(type) {
	case nil:
		return "", err
	case string:
		// Two names may differ only in the letters that were lost.
		if scope.Body.Damaged && strings.Contains(value, "\uFFFD") {
			return "", e.damageError()
		}
		return value, nil
	case int, int64:
		return fmt.Sprint(value), nil
	case float64:
		// Any other may have been rounded, and two events would then pass for one.
		if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
			return strconv.FormatInt(int64(value), 10), nil
		}
	}
	return "", fmt.Errorf("%s gave neither text nor a whole number; choose another field, or wrap it in toJSON()",
		e.field)
}

// Int runs an expression for a whole number within bounds. Nil means none. It also takes the number
// as text, since forms, headers and queries have nothing else.
func (e *Expression) Int(scope *Scope, least, most int) (*int, error) {
	value, err := e.Value(scope)
	if value == nil {
		return nil, err
	}
	text := strings.TrimSpace(fmt.Sprint(value))
	if text == "" {
		return nil, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || number != math.Trunc(number):
		return nil, fmt.Errorf("%s gave no whole number; it must be from %d to %d", e.field, least, most)
	case number < float64(least) || number > float64(most):
		return nil, fmt.Errorf("%s gave %v; it must be from %d to %d", e.field, number, least, most)
	}
	return new(int(number)), nil
}

// List runs a split.
func (e *Expression) List(scope *Scope) ([]any, error) {
	value, err := e.Value(scope)
	if err != nil {
		return nil, err
	}
	if texts, ok := value.([]string); ok { // as split() gives
		list := make([]any, len(texts))
		for i, text := range texts {
			list[i] = text
		}
		return list, nil
	}
	list, ok := scope.Body.List(value)
	switch {
	case ok && len(list) == 0 && e.readsDamagedText(scope):
		return nil, e.damageError()
	case ok:
		return list, nil
	case value == nil:
		return nil, fmt.Errorf("%s failed: the request has no such list; if that is expected, add ?? []", e.field)
	}
	return nil, fmt.Errorf("%s gave one value, and not a list; to make a list of it, write [ ] around it", e.field)
}

// readsDamagedText reports whether a comparison may have been false only because letters were lost.
func (e *Expression) readsDamagedText(scope *Scope) bool {
	for i, p := range e.reads.paths {
		// A body is walked only if it is known to be damaged, since it may be large.
		if (scope.Body.Damaged || p.name == "query") && scope.isDamaged(&e.reads.paths[i]) {
			return true
		}
	}
	return false
}

func (e *Expression) damageError() error {
	return fmt.Errorf("%s failed: it reads text that is not UTF-8; the sender must name its charset in Content-Type",
		e.field)
}
