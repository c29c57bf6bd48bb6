package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// ParseGatewayURL takes only a URL to which a route's path can be appended.
func ParseGatewayURL(text string) (_ *url.URL, ok bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil &&
		!strings.ContainsAny(text, "?# ")
}

// ParsePublicURL checks PUBLIC_URL, which may be empty.
func ParsePublicURL(text string) (string, error) {
	text = strings.TrimRight(strings.TrimSpace(text), "/")
	if _, ok := ParseGatewayURL(text); !ok && text != "" {
		return "", errors.New(
			"PUBLIC_URL must be the address at which receivers reach Sluice, such as https://sluice.example.com")
	}
	return text, nil
}

// ParseNets reads ranges, or single addresses, that commas or spaces separate.
func ParseNets(text string) ([]netip.Prefix, error) {
	var nets []netip.Prefix
	for _, word := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		if ip, err := netip.ParseAddr(word); err == nil {
			nets = append(nets, netip.PrefixFrom(ip, ip.BitLen()))
		} else if prefix, err := netip.ParsePrefix(word); err == nil {
			nets = append(nets, prefix)
		} else {
			return nil, fmt.Errorf("ALLOW_NETS has %q, which is not a range such as 100.64.0.0/10", word)
		}
	}
	return nets, nil
}
