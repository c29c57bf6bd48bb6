package main

import (
	"fmt"
	"net"
	"strings"

	"github.com/gofiber/fiber/v2"

	"sluice/web/rsmq"
)

type rsmqFlags struct {
	RSMQListen    string `env:"RSMQ_LISTEN" placeholder:"HOST:PORT" help:"Also serve rest-rsmq's routes here."`
	RSMQAnonymous bool   `env:"RSMQ_ANONYMOUS" help:"Ask for no token on those routes, as rest-rsmq does."`
}

func (f *rsmqFlags) rsmqListener() (net.Listener, error) {
	address := strings.TrimSpace(f.RSMQListen)
	if !strings.Contains(address, ":") {
		address = "127.0.0.1:" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; set RSMQ_LISTEN to a free address such as 127.0.0.1:8101", err)
	}
	return listener, nil
}

func (f *rsmqFlags) rsmqApp(g *gateway) *fiber.App {
	g.Logger.Info("serving rest-rsmq's routes", "url", "http://"+g.addresses()[1].String())
	if f.RSMQAnonymous {
		g.Logger.Warn(
			"RSMQ_ANONYMOUS is set: anyone who can connect to RSMQ_LISTEN can send, receive and delete queues")
	}
	server := &rsmq.Server{API: g.API, Anonymous: f.RSMQAnonymous}
	return server.App()
}
