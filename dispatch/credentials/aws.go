package credentials

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/net/http/httpguts"

	"sluice/queue"
)

// These go into the Authorization header as they are.
var awsWord = regexp.MustCompile(`^[\w-]{1,128}$`)

func (a *Auth) checkAWS() error {
	trim := strings.TrimSpace
	*a = Auth{
		Type: a.Type, Region: strings.ToLower(trim(a.Region)),
		Service:     cmp.Or(strings.ToLower(trim(a.Service)), "lambda"),
		AccessKeyID: trim(a.AccessKeyID), SecretAccessKey: trim(a.SecretAccessKey), SessionToken: trim(a.SessionToken),
	}
	switch {
	case !awsWord.MatchString(a.Region):
		return queue.Invalid("auth.region", `Give the function's region, as in its URL, such as "eu-west-1".`)
	case !awsWord.MatchString(a.Service):
		return queue.Invalid("auth.service", `Expected a service's signing name, such as "lambda" or "execute-api".`)
	case !awsWord.MatchString(a.AccessKeyID):
		return queue.Invalid("auth.accessKeyId", "Give the id of an access key that may invoke the function.")
	case a.SecretAccessKey == "":
		return queue.Invalid("auth.secretAccessKey", "Give the access key's secret.")
	case !httpguts.ValidHeaderFieldValue(a.SessionToken):
		return queue.Invalid("auth.sessionToken",
			"A session token cannot hold line breaks or other control characters.")
	}
	return nil
}

func (a *Auth) awsAuthorizer() Authorizer {
	signer := v4.NewSigner()
	credentials := aws.Credentials{
		AccessKeyID: a.AccessKeyID, SecretAccessKey: a.SecretAccessKey, SessionToken: a.SessionToken,
	}
	return func(request *http.Request, body []byte) error {
		// The signer rewrites the URL and headers, which pushes share, and drops a field with a ";".
		request.URL, request.Header = new(*request.URL), request.Header.Clone()
		request.URL.RawQuery = strings.ReplaceAll(request.URL.RawQuery, ";", "%3B")
		sum := sha256.Sum256(body)
		digest := hex.EncodeToString(sum[:])
		request.Header.Set("X-Amz-Content-Sha256", digest)
		return signer.SignHTTP(request.Context(), credentials, request, digest, a.Service, a.Region, time.Now())
	}
}
