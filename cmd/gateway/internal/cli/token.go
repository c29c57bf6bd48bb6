package cli

import (
	"context"
	"fmt"

	"sluice/cmd/gateway/internal/settings"
)

type tokenCommand struct{ settings.TokenFlags }

func (c *tokenCommand) Run(ctx context.Context) error {
	token, err := c.Token(ctx, false)
	if err == nil {
		fmt.Println(token)
	}
	return err
}
