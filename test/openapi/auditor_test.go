package openapi_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"sluice/test/rig"
)

// An auditor is a proxy before a gateway. It holds every response against the description,
// and every request that succeeds.
type auditor struct {
	t           *testing.T
	description *openapi3.T
	router      routers.Router
	answered    sync.Map // "operationId status"
}

// audit gives a client whose calls pass the auditor.
func audit(t *testing.T, gateway *rig.Gateway) (*auditor, *rig.Client) {
	t.Helper()
	a := &auditor{t: t, description: load(t, gateway)}
	var err error
	if a.router, err = legacy.NewRouter(a.description); err != nil {
		t.Fatal(err)
	}
	behind, err := url.Parse(gateway.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: a, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(behind)
		r.Out.Host = r.In.Host // so that lease and source URLs lead here too
	}})
	t.Cleanup(proxy.Close)
	return a, rig.NewClient(t, proxy.URL).WithToken(gateway.Token)
}

// replayable reads a body, and leaves it to be read again.
func replayable(body *io.ReadCloser) []byte {
	if *body == nil {
		return nil
	}
	content, _ := io.ReadAll(*body) // a part fails validation
	*body = io.NopCloser(bytes.NewReader(content))
	return content
}

func (a *auditor) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := replayable(&request.Body)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		if err := a.check(request.Clone(request.Context()), sent, response); err != nil {
			a.t.Errorf("%s %s gave %d: %v", request.Method, request.URL.Path, response.StatusCode, err)
		}
	}
	return response, err
}

func (a *auditor) check(request *http.Request, sent []byte, response *http.Response) error {
	route, parameters, err := a.router.FindRoute(request)
	if err != nil {
		return err
	}
	a.answered.Store(fmt.Sprint(route.Operation.OperationID, " ", response.StatusCode), true)
	if response.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	request.Body = io.NopCloser(bytes.NewReader(sent))
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route,
		Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true,
		}}
	if response.StatusCode < http.StatusBadRequest {
		if err := openapi3filter.ValidateRequest(request.Context(), input); err != nil {
			return err
		}
	}
	output := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: response.StatusCode, Header: response.Header,
	}
	return openapi3filter.ValidateResponse(request.Context(), output.SetBodyBytes(replayable(&response.Body)))
}

// checkPush holds what a target received against the description's webhook.
func (a *auditor) checkPush(push rig.Push) {
	a.t.Helper()
	request := httptest.NewRequest(push.Method, push.URI, bytes.NewReader(push.Body))
	request.Header = push.Header
	item := a.description.Webhooks["push"]
	route := &routers.Route{Spec: a.description, PathItem: item, Operation: item.Post}
	err := openapi3filter.ValidateRequest(a.t.Context(),
		&openapi3filter.RequestValidationInput{Request: request, Route: route})
	if err != nil {
		a.t.Errorf("a push: %v", err)
	}
}

// checkData holds JSON text against one of the description's schemas.
func (a *auditor) checkData(schema string, text []byte) {
	a.t.Helper()
	var data any
	err := json.Unmarshal(text, &data)
	if err := cmp.Or(err, a.description.Components.Schemas[schema].Value.VisitJSON(data)); err != nil {
		a.t.Errorf("%s is no %s: %v", text, schema, err)
	}
}

// wantEveryStatusSeen fails for each status that an operation names, and has not given.
func (a *auditor) wantEveryStatusSeen() {
	a.t.Helper()
	for _, item := range a.description.Paths.Map() {
		for _, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				if _, seen := a.answered.Load(operation.OperationID + " " + status); !seen && status != "default" {
					a.t.Errorf("no call to %s has given %s; add one to this test", operation.OperationID, status)
				}
			}
		}
	}
}
