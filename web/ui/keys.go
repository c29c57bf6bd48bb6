package ui

import (
	"github.com/gofiber/fiber/v2"

	"sluice/web/auth"
)

func (u *UI) showKeys(r *request) error {
	keys, err := u.Auth.Keys(r.ctx)
	if err != nil {
		return err
	}
	rows, pages := pageOf(r, keys)
	return r.show("keys", "Keys", fiber.Map{"Rows": rows, "Pager": pages})
}

func (u *UI) newKey(r *request) error {
	var key auth.Key
	f := &form{Submit: "Create key", Cancel: "keys", Sections: []section{{Fields: []*field{
		text("name", "Name", &key.Name).example("shop-backend").wide(),
		lines("queues", "Queues", nil, func(patterns []string) error {
			key.Queues = patterns
			return nil
		}).example("shop-*").hint("One pattern to a line: * is any text, and ? any one character."),
		checks("can", "It can", &key.Can,
			option{string(auth.Publish), "Publish messages"},
			option{string(auth.Consume), "Consume and settle messages"},
			option{string(auth.Subscribe), "Subscribe: add and manage targets of its own"},
			option{string(auth.Read), "Read queues and messages"}),
	}}}}
	var token string
	if !r.submit(f, func() (err error) {
		_, token, err = u.Auth.CreateKey(r.ctx, key)
		return err
	}) {
		return r.show("form", "New key", f)
	}
	return r.show("reveal", "Key created", reveal{
		Label: "Token of " + key.Name, Secret: token, Use: "Send it as a Bearer token.",
		Next: []action{open("Back to the keys", "keys")},
	})
}

func (u *UI) revokeKey(r *request) error {
	if !r.confirmed() {
		return r.confirm("Revoke the key "+r.name+"?",
			"Its token stops working, and the targets that it made are deleted. It cannot be undone.", "Revoke key")
	}
	if err := u.RevokeKey(r.ctx, r.query.Get("id")); err != nil {
		return err
	}
	return r.done("keys", "Revoked %s.", r.name)
}
