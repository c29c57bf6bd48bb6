package credentials

import (
	"net/url"
	"testing"
)

func TestTheDefaultAudienceIsTheServicesURL(t *testing.T) {
	for target, want := range map[string]string{
		"https://Orders-abc.a.run.app/hook?a=1":                "https://orders-abc.a.run.app",
		"https://us-east1-shop.cloudfunctions.net/orders/hook": "https://us-east1-shop.cloudfunctions.net/orders",
	} {
		u, _ := url.Parse(target)
		if audienceOf(u) != want {
			t.Errorf("%s has the audience %s", target, audienceOf(u))
		}
	}
}
