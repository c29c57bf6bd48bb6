package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/gofiber/fiber/v2"
)

type source struct {
	Routes [1]struct {
		Queue string `json:"queue"`
	} `json:"routes"`
	Verify struct {
		Secret string `json:"secret"`
	} `json:"verify"`
}

// serveSource has one source, which takes GitHub's signature and delivery id.
func serveSource(app *fiber.App, d dispatcher) {
	var current atomic.Pointer[source]
	app.Put("/sources/:name", func(c *fiber.Ctx) error {
		var s source
		if err := json.Unmarshal(c.BodyRaw(), &s); err != nil {
			return err
		}
		current.Store(&s)
		return c.JSON(fiber.Map{"url": c.BaseURL() + "/in"})
	})
	app.Post("/in", func(c *fiber.Ctx) error {
		s := current.Load()
		if s == nil {
			return fiber.ErrNotFound
		}
		mac := hmac.New(sha256.New, []byte(s.Verify.Secret))
		mac.Write(c.BodyRaw())
		want := hex.AppendEncode([]byte("sha256="), mac.Sum(nil))
		if !hmac.Equal(c.Request().Header.Peek("X-Hub-Signature-256"), want) {
			return fiber.ErrUnauthorized
		}
		m := message{ID: strings.Clone(c.Get("X-GitHub-Delivery")), Data: bytes.Clone(c.BodyRaw())}
		if err := d.publish(s.Routes[0].Queue, m); err != nil {
			return err
		}
		return c.JSON(fiber.Map{"outcome": "accepted"})
	})
}
