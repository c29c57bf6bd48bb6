package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/webhooks/provider"
	"sluice/webhooks/source"
)

func (r *request) sourceForm(s *source.Settings) *form {
	verify, finishVerify := r.verifyFields(s)
	routes, finishRoutes := r.routeFields(s)
	reply, finishReply := replyFields(&s.Reply)
	handshake, finishHandshake := handshakeFields(&s.Handshake)
	finish := func() {
		finishVerify()
		finishRoutes()
		finishReply()
		if !s.Reply.IsResult() {
			s.WaitMs = nil
		}
		finishHandshake()
	}
	return &form{Submit: "Save source", finish: finish, Sections: []section{
		{Fields: verify},
		{Fields: routes},
		{
			Title: "Duplicates, order and batches", Open: true,
			Hint: "Id, key and split are expressions over body, headers and query.",
			Fields: []*field{
				text("id", "Id", &s.ID).example("None").wide().
					hint("What tells one event from another. A request that repeats an id is not stored again."),
				text("key", "Key", &s.Key).example("None").wide().
					hint("Messages of one key, such as body.customer, run one at a time, in order."),
				text("split", "Split", &s.Split).example("None").wide().
					hint("A list, such as body.events. Each member is a message, and is item in other expressions."),
				optionalDuration("dedupeMs", "Remember an id for", &s.DedupeMs).example("1 day"),
			},
		},
		{
			Title: "Group and priority", Open: s.Group != "" || s.Priority != "", Hint: "Both are expressions.",
			Fields: []*field{
				text("group", "Group", &s.Group).example("None").wide().
					hint("Whose message it is, such as body.account. Groups take turns, and a limit can bound each."),
				text("priority", "Priority", &s.Priority).example("0").wide().
					hint(`From -100 to 100, such as body.plan == "pro" ? 10 : 0. The highest goes first.`),
			},
		},
		{Title: "Reply", Open: s.Reply != nil, Fields: append(reply,
			optionalDuration("waitMs", "Wait for it", &s.WaitMs).unit("s").example(exactSpan(source.DefaultWaitMs)).
				hint("After this the caller gets 202, and the message goes on.").when("reply=result"),
		)},
		{
			Title: "Handshake", Open: s.Handshake != nil, Fields: handshake,
			Hint: "For a provider that is not in the list, and checks a URL before it uses it. " +
				"Such a request is answered, and not stored.",
		},
	}}
}

// verifyFields gives the fields of every scheme. Only the chosen scheme's are kept.
func (r *request) verifyFields(s *source.Settings) (fields []*field, finish func()) {
	old := copyOf(s.Verify)
	v := old
	scheme := choice("verify.scheme", "Provider", &v.Scheme, option{"", "Any sender: the URL is the only secret"})
	scheme.Presets = map[string]preset{"": formPreset(provider.Preset{}, old)}
	for _, p := range provider.Presets() {
		scheme.Options = append(scheme.Options, option{p.Scheme, p.Name})
		scheme.Presets[p.Scheme] = formPreset(p, old)
	}
	// A form that was refused comes back with the provider that had been chosen.
	chosen, found := scheme.Presets[r.form.Get(scheme.Name)]
	if !found || !r.form.Has(scheme.Name) {
		chosen = scheme.Presets[old.Scheme]
	}

	const hmac, hmacOrToken = "verify.scheme=hmac", "verify.scheme=hmac,token"
	fields = []*field{
		scheme.hint(chosen.Hint),
		secret("verify.secret", chosen.Labels["verify.secret"], &v.Secret).
			example(chosen.Placeholders["verify.secret"]).
			when("verify.scheme=" + strings.Join(provider.Schemes(), ",")),
		secret("verify.token", "Verify token", &v.Token).hint("Choose one, and give the same to Meta.").
			when("verify.scheme=meta"),
		text("verify.header", "Header", &v.Header).hint("The one that holds the signature or the token.").
			when(hmacOrToken),
		text("verify.prefix", "Prefix of its value", &v.Prefix).example("None").when(hmac),
		choice("verify.algorithm", "Algorithm", &v.Algorithm,
			plainOptions("sha256", "sha512", "sha1", "ed25519", "ecdsa")...).when(hmac).
			hint("For ed25519 and ecdsa, the secret is the public key."),
		choice("verify.encoding", "Encoding", &v.Encoding, plainOptions("hex", "base64", "base64url")...).when(hmac),
		text("verify.signed", "Signed text", &v.Signed).example("rawBody").wide().when(hmac).
			hint(`An expression, such as headers["x-timestamp"] + "." + rawBody.`),
		text("verify.signature", "Signature or token", &v.Signature).example("The header's value").when(hmacOrToken).
			hint("An expression that finds it, in place of a header."),
		text("verify.timestamp", "Timestamp", &v.Timestamp).example("None").when(hmac).
			hint("An expression. It must be within 5 minutes of now."),
	}
	return fields, func() {
		switch v.Scheme {
		case "hmac":
		case "token":
			v.Signing = provider.Signing{Header: v.Header, Signature: v.Signature}
		default:
			v.Signing = provider.Signing{}
		}
		if v.Scheme != "meta" {
			v.Token = ""
		}
		if strings.TrimSpace(r.form.Get("verify.secret")) == "" {
			v.Secret = "" // saving keeps the old one, if it suits the scheme and the algorithm
		}
		s.Verify = &v
		if v.Scheme == "" {
			s.Verify = nil
		}
	}
}

// formPreset gives what choosing a provider does to the form of a source.
func formPreset(p provider.Preset, saved provider.Verify) preset {
	filled := preset{
		Values:       map[string]string{"id": p.ID, "key": p.Key, "split": p.Split},
		Labels:       map[string]string{"verify.secret": p.SecretName},
		Placeholders: map[string]string{"verify.secret": ""},
		Hint:         "Where to paste this source's URL: " + p.Where,
	}
	if p.Scheme == "" {
		filled.Labels["verify.secret"] = "Secret"
		filled.Hint = "Choose a provider to check its signatures, and to fill in what suits it."
	}
	withoutSecret := provider.Protocol{Verify: &provider.Verify{Scheme: p.Scheme}}
	if p.Scheme == saved.Scheme && saved.Secret != "" {
		filled.Placeholders["verify.secret"] = unchanged
	} else if withoutSecret.CheckSecrets() == nil {
		filled.Placeholders["verify.secret"] = "None until " + p.Name + " has sent it"
	}
	reply, _ := replyFields(&p.Reply)
	for _, f := range reply {
		filled.Values[f.Name] = f.Value
	}
	return filled
}

// routeFields has one row more than there are routes, for adding one.
func (r *request) routeFields(s *source.Settings) (fields []*field, finish func()) {
	routes := append(slices.Clone(s.Routes), source.Route{})
	for i := range routes {
		name := fmt.Sprint("routes.", i)
		fields = append(fields,
			text(name+".queue", "Copy to queue", &routes[i].Queue),
			text(name+".when", "When", &routes[i].When).example("Always"))
	}
	spare := fields[len(fields)-2:]
	spare[0].Options = r.queueNames()
	spare[0].hint("Save to get room for another route. Clear a route to remove it.")
	spare[1].hint(`An expression, such as body.type == "order.paid".`)

	return fields, func() {
		s.Routes = nil
		for i, route := range routes {
			// A refusal counts the routes that are kept, so the fields are numbered likewise.
			number := len(s.Routes)
			if route == (source.Route{}) {
				number = len(routes) + i
			} else {
				s.Routes = append(s.Routes, route)
			}
			fields[2*i].Alias = fmt.Sprintf("routes.%d.queue", number)
			fields[2*i+1].Alias = fmt.Sprintf("routes.%d.when", number)
		}
		if s.Routes == nil {
			// The refusal then asks for a queue's name, and not for a list in JSON.
			s.Routes, fields[0].Alias = routes[:1], "routes.0.queue"
		}
	}
}

func replyFields(into **provider.Reply) (fields []*field, finish func()) {
	reply, kind := copyOf(*into), ""
	if reply.Result {
		kind = "result"
	} else if *into != nil {
		kind = "fixed"
	}
	const fixed = "reply=fixed"
	fields = []*field{
		choice("reply", "Answer the provider with", &kind, option{"", "The usual reply"},
			option{"fixed", "A fixed reply"}, option{"result", "The workflow's own answer"}).wide(),
		number("reply.status", "Status", &reply.Status).example("200").when(fixed),
		text("reply.contentType", "Reply's content type", &reply.ContentType).example("text/plain").when(fixed),
		longText("reply.body", "Reply's body", &reply.Body).example("Empty").when(fixed),
	}
	return fields, func() {
		switch kind {
		case "fixed":
			*into = &provider.Reply{Status: reply.Status, ContentType: reply.ContentType, Body: reply.Body}
		case "result":
			*into = &provider.Reply{Result: true}
		default:
			*into = nil
		}
	}
}

func handshakeFields(into **provider.Handshake) (fields []*field, finish func()) {
	h := copyOf(*into)
	setHeaders := func(typed map[string]string) error {
		h.Headers = typed
		return nil
	}
	fields = []*field{
		text("handshake.when", "A request is a handshake when", &h.When).example("Never").wide().
			hint(`An expression, such as body.type == "url_verification".`),
		text("handshake.body", "Answer's body", &h.Body).example("Empty").
			hint("An expression, such as body.challenge."),
		text("handshake.contentType", "Answer's content type", &h.ContentType).example("text/plain"),
		headerLines("handshake.headers", "Answer's headers", h.Headers, setHeaders).
			hint(`One to a line, each with an expression, such as X-Hook-Secret: headers["x-hook-secret"].`),
		number("handshake.status", "Answer's status", &h.Status).example("200"),
		either("handshake.unsigned", "The provider", &h.Unsigned, "signs the handshake", "does not sign the handshake"),
		text("handshake.verificationToken", "Secret that it brings", &h.VerificationToken).example("None").wide().
			hint(`An expression, such as headers["x-hook-secret"]. This page then shows the secret, for you to save.`),
	}
	return fields, func() {
		*into = &h
		if cmp.Or(h.When, h.Body, h.ContentType, h.VerificationToken) == "" && h.Status == 0 && len(h.Headers) == 0 {
			*into = nil
		}
	}
}
