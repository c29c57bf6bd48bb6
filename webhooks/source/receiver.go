package source

import (
	"cmp"
	"fmt"

	"github.com/expr-lang/expr/types"

	"sluice/webhooks/content"
	"sluice/webhooks/expression"
	"sluice/webhooks/provider"
)

const scopeUsage = `It can read body, headers and query, as in body.type == "paid" or headers["x-github-event"].`

// A receiver is a source made ready to receive.
type receiver struct {
	Source
	provider        *provider.Provider
	compiler        expression.Compiler
	split, id, key  *expression.Expression
	group, priority *expression.Expression
	whens           []*expression.Expression // one for each route
	decoding        content.Options
}

// newReceiver is strict about a source that is being saved. See [expression.Compiler].
func newReceiver(source Source, allowance int, strict bool) (_ *receiver, err error) {
	rc := &receiver{
		Source:   source,
		compiler: expression.Compiler{Names: provider.Names(), Usage: scopeUsage, Allowance: allowance, Strict: strict},
	}
	if rc.provider, err = provider.New(source.Protocol, &rc.compiler); err != nil {
		return nil, err
	}
	if rc.split, err = rc.compiler.Value("split", source.Split); err != nil {
		return nil, err
	}
	if err := rc.checkResultReply(); err != nil {
		return nil, err
	}
	if rc.splits() {
		rc.compiler.Names["item"] = types.Any
	}
	for i, route := range source.Routes {
		when, err := rc.compiler.Condition(fmt.Sprintf("routes.%d.when", i), route.When)
		if err != nil {
			return nil, err
		}
		rc.whens = append(rc.whens, when)
	}
	var idErr, keyErr, groupErr, priorityErr error
	rc.id, idErr = rc.compiler.Value("id", source.ID)
	rc.key, keyErr = rc.compiler.Value("key", source.Key)
	rc.group, groupErr = rc.compiler.Value("group", source.Group)
	rc.priority, priorityErr = rc.compiler.Value("priority", source.Priority)
	rc.decoding = rc.whatToDecode()
	return rc, cmp.Or(idErr, keyErr, groupErr, priorityErr)
}

func (rc *receiver) whatToDecode() content.Options {
	options := content.Options{Allowance: rc.compiler.Allowance, KeepObjects: rc.splits()}
	switch {
	case rc.provider.IsMeta():
	case rc.compiler.Reads("body"):
		options.Only = rc.compiler.MembersOfBody()
	default:
		return content.Options{}
	}
	return options
}

func (rc *receiver) splits() bool { return rc.split != nil || rc.provider.IsMeta() }
