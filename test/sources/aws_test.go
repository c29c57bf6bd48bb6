package sources

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/test/rig"
)

var awsAuthorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 ` +
	`Credential=AKIDEXAMPLE/(\d{8}/eu-west-1/lambda/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

func awsEscape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// canonicalRequest follows the IAM guide, and shares no code with the signer.
func canonicalRequest(p rig.Push, host, signedHeaders string) string {
	path, query, _ := strings.Cut(p.URI, "?")
	values, _ := url.ParseQuery(query)
	var fields []string
	for name, all := range values {
		for _, value := range all {
			fields = append(fields, awsEscape(name)+"="+awsEscape(value))
		}
	}
	slices.Sort(fields)
	lines := []string{p.Method, strings.ReplaceAll(awsEscape(path), "%2F", "/"), strings.Join(fields, "&")}
	for name := range strings.SplitSeq(signedHeaders, ";") {
		value := strings.Join(strings.Fields(strings.Join(p.Header.Values(name), ",")), " ")
		if name == "host" {
			value = host
		}
		lines = append(lines, name+":"+value)
	}
	return strings.Join(append(lines, "", signedHeaders, fmt.Sprintf("%x", sha256.Sum256(p.Body))), "\n")
}

// lambda is a function URL behind IAM. Like AWS, it quotes the request when it refuses one.
func lambda(t *testing.T, secret, sessionToken string) (function *rig.Receiver) {
	function = rig.NewReceiver(t, func(p rig.Push) rig.Answer {
		match, date := awsAuthorization.FindStringSubmatch(p.Header.Get("Authorization")), p.Header.Get("X-Amz-Date")
		signedAt, _ := time.Parse("20060102T150405Z", date)
		if match == nil || time.Since(signedAt).Abs() > 5*time.Minute ||
			p.Header.Get("X-Amz-Security-Token") != sessionToken {
			return rig.Answer{Status: http.StatusForbidden, Body: "Forbidden"}
		}
		key := []byte("AWS4" + secret)
		canonical := canonicalRequest(p, strings.TrimPrefix(function.URL, "http://"), match[2])
		for part := range strings.SplitSeq(match[1], "/") {
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(part))
			key = mac.Sum(nil)
		}
		if sign(string(key),
			fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, match[1], sha256.Sum256([]byte(canonical)))) != match[3] {
			return rig.Answer{
				Status: http.StatusForbidden,
				Body:   "The signature does not match. The Canonical String should have been " + canonical,
			}
		}
		return rig.Answer{}
	})
	return function
}

func TestALambdaBehindIAMAcceptsOnlyTheTargetsOwnKey(t *testing.T) {
	t.Parallel()
	const secret, session = "right/secret+key", "session-token"
	g := rig.Start(t, rig.Embedded, "AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY="+secret)
	function, url := lambda(t, secret, session), save(g.Client, "orders", rig.JSON{})
	target := rig.JSON{"url": function.URL + "/a%20b/c?z=1&a=x+y", "format": "raw", "concurrency": 8}

	target["auth"] = rig.JSON{"type": "aws", "region": "eu-west-1", "accessKeyId": "AKIDEXAMPLE"}
	want(t, "a key that only the environment has", g.Do("PUT", "/queues/orders/targets/fn", target).Status,
		http.StatusBadRequest)
	target["auth"] = rig.JSON{
		"type": "AWS", "region": "eu-west-1", "accessKeyId": "AKIDEXAMPLE\n", "secretAccessKey": "wrong",
		"sessionToken": session,
	}
	g.Put("/queues/orders/targets/fn", target)
	g.Publish("orders", rig.JSON{"id": "first", "data": "é"})
	refused := rig.Await(t, "a refusal", func() ([]rig.Attempt, bool) {
		attempts := g.Message("orders", "first").Attempts
		return attempts, len(attempts) > 0
	})[0]
	want(t, "with a wrong key", refused.Verdict+": "+refused.Response[:29],
		"not_reached: The signature does not match.")
	wantAbsent(t, refused.Response, session)

	patched := g.Patch("/queues/orders/targets/fn", rig.JSON{"auth": rig.JSON{"secretAccessKey": secret}})
	provider(g.Client, "X-Amz-Date", "20000101T000000Z", "X-Event", "a   b", "X-Event", "c").
		Post(url+"?list=1;2&b=%2F", "from a source")
	g.PublishMany("orders", 30, func(i int) rig.JSON { return rig.JSON{"data": i} })
	want(t, "acked", g.AwaitDrained("orders").Acked, 32)
	fromSource := slices.IndexFunc(function.Pushes(), func(p rig.Push) bool {
		return string(p.Body) == "from a source"
	})
	want(t, "URI", function.Pushes()[fromSource].URI, "/a%20b/c?a=x%20y&b=%2F&list=1%3B2&z=1")
	wantAbsent(t, string(patched.Body)+string(g.Get("/queues/orders/targets").Body)+g.Log(), secret, session,
		"AKIDEXAMPLE")
}
