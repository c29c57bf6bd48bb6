package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"sluice/webhooks/provider"
	"sluice/webhooks/source"
)

type sourceSecretFlags struct {
	Secret     string `env:"SOURCE_SECRET" help:"The provider's secret. Without it, standard input is read."`
	SecretFile string `placeholder:"FILE" help:"A file that holds the secret; - is standard input."`
}

func (f *sourceSecretFlags) read(ctx context.Context, preset provider.Preset) (string, error) {
	return readSecret(ctx, cmp.Or(preset.SecretName, "Secret"), f.SecretFile, f.Secret)
}

// signatureFlags are [provider.Signing].
type signatureFlags struct {
	Header    string `placeholder:"NAME" help:"The header that holds the signature or the token."`
	Algorithm string `help:"sha256 (the default), sha512 or sha1; with a public key, ed25519 or ecdsa."`
	Encoding  string `help:"hex (the default), base64 or base64url."`
	Prefix    string `placeholder:"TEXT" help:"What comes before the signature, such as sha256=."`
	Signed    string `placeholder:"EXPRESSION" help:"The text that is signed. By default rawBody."`
	Signature string `placeholder:"EXPRESSION" help:"Where the signature or the token is, in place of --header."`
	Timestamp string `placeholder:"EXPRESSION" help:"When it was signed, which must be within 5 minutes."`
}

type addSourceCommand struct {
	sourceArgs
	Provider string   `placeholder:"SCHEME" help:"Who sends, such as github. Without it, the URL is the only secret."`
	Queue    []string `required:"" sep:"none" placeholder:"NAME" help:"A queue that gets a copy; repeatable."`
	When     string   `placeholder:"EXPRESSION" help:"Store only what this is true for."`

	sourceSecretFlags
	VerifyToken string `placeholder:"TOKEN" help:"For meta: the verify token that you also give to Meta."`

	ID     *string       `placeholder:"EXPRESSION" help:"What tells one event from another, to drop repeats."`
	Key    *string       `placeholder:"EXPRESSION" help:"Messages of one key run one at a time, in order."`
	Split  *string       `placeholder:"EXPRESSION" help:"A list, whose members each become a message."`
	Dedupe *milliseconds `placeholder:"DURATION" help:"How long an id is remembered. By default 1d."`

	Group    string `placeholder:"EXPRESSION" help:"Whose a message is, such as a tenant's. Groups take turns."`
	Priority string `placeholder:"EXPRESSION" help:"A message's priority, from -100 to 100."`

	ReplyResult bool          `help:"Answer with the message's result, in place of a fixed reply."`
	Wait        *milliseconds `placeholder:"DURATION" help:"How long a caller waits for that. By default 30s."`

	Reply       *string `placeholder:"BODY" help:"What to answer, in place of the provider's reply."`
	ReplyStatus int     `placeholder:"STATUS" help:"The reply's status."`
	ReplyType   string  `placeholder:"TYPE" help:"The reply's content type."`

	Replace bool `help:"Replace a source that has this name. It keeps its URL, and its secret if none is given."`

	Signing signatureFlags `embed:"" group:"For the providers hmac and token:"`

	clientFlags
}

func (c *addSourceCommand) Help() string {
	return "The provider's id, key, split and reply are filled in. A flag replaces one, and an empty flag clears it." +
		"\n\nThe providers are " + schemeList() + "."
}

func schemeList() string { return strings.Join(provider.Schemes(), ", ") }

func (c *addSourceCommand) Validate() error {
	verifies := c.Secret != "" || c.SecretFile != "" || c.VerifyToken != "" || c.Signing != signatureFlags{}
	switch {
	case c.Provider == "" && verifies:
		return errors.New("a secret or a signature needs --provider, or nothing would be verified")
	case c.ReplyResult && (c.Reply != nil || c.ReplyStatus != 0 || c.ReplyType != ""):
		return errors.New("with --reply-result, the reply's body, status and type are those of the result")
	case c.Wait != nil && !c.ReplyResult:
		return errors.New("--wait needs --reply-result")
	case c.Provider != "" && provider.PresetOf(c.Provider).Scheme == "":
		return fmt.Errorf("there is no provider %q; choose one of %s", c.Provider, schemeList())
	}
	return nil
}

func (c *addSourceCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		err := s.checkFree(ctx, c.path(), "source", c.Name, c.Replace)
		if err != nil {
			return err
		}
		preset := provider.PresetOf(c.Provider)
		settings := c.settings(preset)
		if settings.Verify != nil {
			if settings.Verify.Secret, err = c.read(ctx, preset); err != nil {
				return err
			}
		}
		var saved answer[sourceSummary]
		if err := s.Do(ctx, http.MethodPut, c.path(), settings, &saved); err != nil {
			return err
		}
		if s.json {
			return printJSON(saved.text)
		}
		t := newTable()
		saved.value.describeSettings(t)
		return errors.Join(t.Flush(), say(os.Stdout, "Give the URL to the provider, and to nobody else."))
	})
}

// settings lack only the secret.
func (c *addSourceCommand) settings(preset provider.Preset) source.Settings {
	settings := source.Settings{
		ID: *cmp.Or(c.ID, &preset.ID), Key: *cmp.Or(c.Key, &preset.Key), Split: *cmp.Or(c.Split, &preset.Split),
		Group: c.Group, Priority: c.Priority, DedupeMs: (*int64)(c.Dedupe), WaitMs: (*int64)(c.Wait),
	}
	for _, name := range c.Queue {
		settings.Routes = append(settings.Routes, source.Route{Queue: name, When: c.When})
	}
	settings.Reply = c.reply(preset.Reply)
	if preset.Scheme != "" {
		settings.Verify = &provider.Verify{
			Scheme: preset.Scheme, Token: c.VerifyToken, Signing: provider.Signing(c.Signing),
		}
	}
	return settings
}

func (c *addSourceCommand) reply(preset *provider.Reply) *provider.Reply {
	var reply provider.Reply
	switch {
	case c.ReplyResult:
		reply.Result = true
	case c.Reply != nil:
		reply.Body = *c.Reply
	case preset != nil:
		reply = *preset
	}
	reply.Status = cmp.Or(c.ReplyStatus, reply.Status)
	reply.ContentType = cmp.Or(c.ReplyType, reply.ContentType)

	keepsPreset := c.Reply == nil && preset != nil
	if !keepsPreset && reply == (provider.Reply{}) {
		return nil
	}
	return &reply
}
