package guard

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
)

var errFakeDial = errors.New("the fake dialer connects to nothing")

// fakeNetwork resolves every name to the given addresses, and records what would be dialed.
func fakeNetwork(g Guard, addresses ...string) (*Guard, *[]string) {
	var dialed []string
	g.Resolve = func(context.Context, string) (ips []netip.Addr, _ error) {
		for _, address := range addresses {
			ips = append(ips, netip.MustParseAddr(address))
		}
		return ips, nil
	}
	g.Connect = func(_ context.Context, address netip.AddrPort) (net.Conn, error) {
		dialed = append(dialed, address.Addr().String())
		return nil, errFakeDial
	}
	return &g, &dialed
}

func TestTheGuardJudgesEachAddressByWhoChoseIt(t *testing.T) {
	guard := Guard{
		Allow: []netip.Prefix{netip.MustParsePrefix("100.64.1.0/24")},
		Own:   []netip.AddrPort{netip.MustParseAddrPort("127.0.0.2:80")},
	}
	const nobody, operator, anybody = 0, 1, 2
	for address, want := range map[string]int{
		"93.184.215.14": anybody, "2606:4700::1": anybody, "100.64.1.9": anybody,
		"127.0.0.1": operator, "::1": operator, "10.1.2.3": operator, "172.17.0.1": operator, "fd12::1": operator,
		"::ffff:192.168.0.1": operator,
		"169.254.169.254":    nobody, "::ffff:169.254.169.254": nobody, "fe80::1%eth0": nobody, "fd00:ec2::254": nobody,
		"0.0.0.0": nobody, "::": nobody,
		"100.100.100.200": nobody, "224.0.0.1": nobody, "64:ff9b::a9fe:a9fe": nobody, "2002:7f00:1::": nobody,
		"127.0.0.2": nobody,
	} {
		g, dialed := fakeNetwork(guard, address)
		for _, byOperator := range []bool{true, false} {
			_, err := g.Dial(t.Context(), "name.test:80", byOperator)
			if !errors.Is(err, ErrForbidden) && !errors.Is(err, errFakeDial) {
				t.Errorf("%s: %v", address, err)
			}
		}
		if len(*dialed) != want {
			t.Errorf("%s was dialed for %d kinds of caller, want %d", address, len(*dialed), want)
		}
	}
}

func TestOnlyThePermittedAddressesOfANameAreDialed(t *testing.T) {
	g, dialed := fakeNetwork(Guard{}, "169.254.0.1", "93.184.215.14", "10.0.0.1", "93.184.215.15")
	_, _ = g.Dial(t.Context(), "name.test:443", false)
	want := []string{"93.184.215.14", "93.184.215.15"}
	if !slices.Equal(*dialed, want) {
		t.Errorf("dialed %v, want %v", *dialed, want)
	}
}

func TestAListenerOnAllAddressesIsRefusedOnEachOfThemButOnlyAtItsPort(t *testing.T) {
	own := Guard{
		Own:   []netip.AddrPort{netip.MustParseAddrPort("[::]:3000")},
		Allow: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")},
	}
	g, dialed := fakeNetwork(own, "127.0.0.9")
	if _, err := g.Dial(t.Context(), "name.test:3000", true); !errors.Is(err, ErrForbidden) {
		t.Errorf("its own port gave %v", err)
	}
	_, _ = g.Dial(t.Context(), "name.test:3001", true)
	if len(*dialed) != 1 {
		t.Errorf("dialed %v, want only the other port", *dialed)
	}
}

func TestThisMachineIsLocalhostAndItsOwnAddressesButNoOtherName(t *testing.T) {
	hosts := map[string]bool{
		"localhost": true, "LocalHost": true, "127.0.0.9": true, "::1": true, "::ffff:127.0.0.1": true, "0.0.0.0": true,
		"::": true,
		"":   false, "localhost.invalid": false, "127.0.0.1.invalid": false, "2001:db8::1": false,
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	for _, address := range own {
		ip := netip.MustParsePrefix(address.String()).Addr()
		hosts[ip.String()] = true
		if ip.Is6() && ip.IsLinkLocalUnicast() {
			hosts[ip.WithZone("another-link").String()] = false
		}
	}
	for host, want := range hosts {
		got := IsThisMachine(host)
		if got != want {
			t.Errorf("%q is this machine: got %t, want %t", host, got, want)
		}
	}
}
