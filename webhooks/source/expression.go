package source

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"sluice/queue"
)

const maxExpressionBytes = 4096

// A scope is what an expression can read.
type scope struct {
	Body    any               `expr:"body"`
	Headers map[string]string `expr:"headers"`
	Query   map[string]any    `expr:"query"`

	bodyErr error // why Body is missing
}

// needs says what of a request must be decoded for a source's expressions.
type needs struct {
	body           *selection
	headers, query bool
	// allowance bounds the memory of one decoded value.
	allowance int
}

// An expression is compiled expr-lang. Nil stands for one that was left out.
type expression struct {
	field     string
	program   *vm.Program
	readsBody bool
}

// compile checks an expression as it was written, and adds what it reads to n.
func (n *needs) compile(field, text string, checks ...expr.Option) (*expression, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	} else if len(text) > maxExpressionBytes {
		return nil, queue.Invalid(field, "An expression must be at most %d bytes.", maxExpressionBytes)
	}
	_, err := expr.Compile(text, append(checks, expr.Env(&scope{}))...)
	e := &expression{field: field}
	if err == nil {
		err = n.note(e, text)
	}
	if err == nil {
		e.program, err = expr.Compile(text, expr.Env(&scope{}),
			expr.Function(lookUpName, lookUp), expr.Function("fromJSON", n.fromJSON), expr.Patch(&nilTolerance{}))
	}
	if err != nil {
		return nil, queue.Invalid(field, `Invalid expression: %s. It can read body, headers and query, `+
			`as in body.type == "paid" or headers["x-github-event"].`, describe(err))
	}
	return e, nil
}

// note finds each path that starts at body and goes on by constants.
func (n *needs) note(e *expression, text string) error {
	tree, err := parser.Parse(text)
	if err != nil {
		return err
	}
	paths := pathFinder{}
	ast.Walk(&tree.Node, paths)
	for _, path := range paths {
		switch path[0] {
		case "body":
			n.body = n.body.add(path[1:])
			e.readsBody = true
		case "headers":
			n.headers = true
		case "query":
			n.query = true
		case "$env":
			return errors.New("unknown name $env")
		}
	}
	return nil
}

// A pathFinder holds the longest paths so far. The walk visits children first.
type pathFinder map[ast.Node][]any

func (paths pathFinder) Visit(node *ast.Node) {
	extend := func(inner ast.Node, steps ...any) {
		if path, ok := paths[inner]; ok {
			delete(paths, inner)
			paths[*node] = append(path, steps...)
		}
	}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		paths[n] = []any{n.Value}
	case *ast.ChainNode:
		extend(n.Node)
	case *ast.MemberNode:
		switch property := n.Property.(type) {
		case *ast.StringNode:
			extend(n.Node, property.Value)
		case *ast.IntegerNode:
			extend(n.Node, property.Value)
		}
	}
}

// fromJSON replaces expr-lang's, which rounds large ids.
func (n *needs) fromJSON(arguments ...any) (any, error) {
	switch text := arguments[0].(type) {
	case nil:
		return nil, nil
	case string:
		return (&selection{whole: true}).from([]byte(text), n.allowance)
	}
	return nil, errors.New("fromJSON needs text")
}

// describe gives an error of expr-lang on one line.
func describe(err error) string {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Sprintf("%s, at column %d", located.Message, located.Column+1)
	}
	return err.Error()
}

func (e *expression) run(s *scope) (any, error) {
	if e.readsBody && s.bodyErr != nil {
		return nil, fmt.Errorf("%s failed: %w", e.field, s.bodyErr)
	}
	value, err := expr.Run(e.program, s)
	if err != nil {
		return nil, fmt.Errorf("%s failed: %s", e.field, describe(err))
	}
	return value, nil
}

// holds runs a condition.
func (e *expression) holds(s *scope) (bool, error) {
	if e == nil {
		return true, nil
	}
	value, err := e.run(s)
	truth, ok := value.(bool)
	if !ok && value != nil {
		err = fmt.Errorf("%s gave neither true nor false; to ask whether a field is there, add != nil", e.field)
	}
	return truth, err
}

// text runs an id or a key. Empty means none.
func (e *expression) text(s *scope) (string, error) {
	if e == nil {
		return "", nil
	}
	value, err := e.run(s)
	switch value := value.(type) {
	case nil:
		return "", err
	case string:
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
