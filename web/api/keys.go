package api

import (
	"context"

	"github.com/gofiber/fiber/v2"

	"sluice/web/auth"
)

func (a *API) keyRoutes() []Route {
	return []Route{
		{fiber.MethodPost, "/keys", operator, a.createKey},
		{fiber.MethodGet, "/keys", operator, a.listKeys},
		{fiber.MethodDelete, "/keys/:id", operator, a.deleteKey},
	}
}

func (a *API) createKey(r *Request) error {
	var body struct {
		Name   string         `json:"name"`
		Queues []string       `json:"queues"`
		Can    []auth.Ability `json:"can"`
	}
	if err := r.decode(&body, maxSettingsBytes); err != nil {
		return err
	}
	key, token, err := a.Auth.CreateKey(r.ctx(), auth.Key{Name: body.Name, Queues: body.Queues, Can: body.Can})
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusCreated, struct {
		auth.Key
		Token string `json:"token"`
	}{key, token})
}

func (a *API) listKeys(r *Request) error {
	keys, err := a.Auth.Keys(r.ctx())
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, fiber.Map{"keys": keys})
}

// RevokeKey deletes a key and the targets that it made. It looks for targets even if the
// key is gone, so that repeating a call that failed halfway finishes it.
func (a *API) RevokeKey(ctx context.Context, id string) error {
	existed, err := a.Auth.RevokeKey(ctx, id)
	if err != nil {
		return err
	}
	targets, err := a.Dispatcher.DeleteOwnedBy(ctx, id)
	if err == nil && !existed && targets == 0 {
		return notFound("key", id)
	}
	return err
}

func (a *API) deleteKey(r *Request) error {
	if err := a.RevokeKey(r.ctx(), r.ID); err != nil {
		return err
	}
	return r.noContent()
}
