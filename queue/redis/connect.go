package redis

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// go-redis would print plain text amid the structured log. Every failure that it
// prints also reaches the broker, which logs it.
func init() { logging.Disable() }

// noRetries leaves repeating to [Store.Run], which knows what is worth it.
const noRetries = -1

// Connect gives a client for the URL without contacting the server.
func Connect(cfg Config) (redis.UniversalClient, error) {
	return connect(cfg.URL, &dialer{open: cfg.Dial}, 3)
}

func connect(rawURL string, d *dialer, retries int) (redis.UniversalClient, error) {
	client, err := newClient(rawURL, d, retries)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL cannot be used: %w", err)
	}
	return client, nil
}

func newClient(rawURL string, d *dialer, retries int) (redis.UniversalClient, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(rawURL), "://")
	scheme, topology, _ := strings.Cut(strings.ToLower(scheme), "+")
	if !found || (scheme != "redis" && scheme != "rediss") || strings.Contains(topology, ":") {
		return nil, errors.New("it must start with redis:// or rediss://, " +
			"with +sentinel or +cluster before the colon if needed")
	}
	u, err := parseURL(scheme + "://" + rest)
	if err != nil {
		return nil, err
	}
	if scheme == "rediss" {
		if d.tls, err = takeTLS(u); err != nil {
			return nil, err
		}
	}

	switch topology {
	case "":
		o, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, parameterError(u, err)
		}
		return newNode(o, d, retries), nil
	case "sentinel":
		return newSentinelClient(u, d, retries)
	case "cluster":
		return newClusterClient(u, d)
	}
	return nil, fmt.Errorf("+%s is not known; use +sentinel or +cluster", topology)
}

func newSentinelClient(u *url.URL, d *dialer, retries int) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return nil, parameterError(u, err)
	}
	if o.MasterName == "" {
		return nil, errors.New("a Sentinel URL needs ?master_name=NAME")
	}
	if o.RouteByLatency || o.RouteRandomly || o.ReplicaOnly {
		return nil, errors.New("every call must go to the master; " +
			"remove route_by_latency, route_randomly and replica_only")
	}
	o.Dialer, o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = d.dial, stallAfter, 1, true
	o.Protocol, o.ReadTimeout, o.MaxRetries, o.DisableIdentity = 2, stallAfter, retries, true
	client := redis.NewFailoverClient(o)
	client.AddHook(hideArguments{})
	return client, nil
}

func newClusterClient(u *url.URL, d *dialer) (redis.UniversalClient, error) {
	if strings.Trim(u.Path, "/0") != "" {
		return nil, errors.New("a Cluster has no numbered databases; " +
			"remove the path, and keep apart with REDIS_KEY_PREFIX")
	}
	o, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, parameterError(u, err)
	}
	o.NewClient = func(node *redis.Options) *redis.Client { return newNode(node, d, noRetries) }
	o.ContextTimeoutEnabled, o.Protocol, o.MaintNotificationsConfig = true, 2, noNotices()
	return redis.NewClusterClient(o), nil
}

func newNode(o *redis.Options, d *dialer, retries int) *redis.Client {
	o.Dialer, o.DialTimeout, o.DialerRetries, o.ContextTimeoutEnabled = d.dial, stallAfter, 1, true
	o.Protocol, o.ReadTimeout, o.WriteTimeout, o.MaxRetries = 2, stallAfter, stallAfter, retries
	o.MaintNotificationsConfig, o.DisableIdentity = noNotices(), true
	client := redis.NewClient(o)
	client.AddHook(hideArguments{})
	return client
}

func noNotices() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

// takeTLS reads the parameters that say whom to trust and who we are, and removes them from the URL.
func takeTLS(u *url.URL) (*tls.Config, error) {
	query := u.Query()
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	caFile, certFile, keyFile := take("ca_file"), take("cert_file"), take("key_file")
	if query.Has("skip_verify") {
		return nil, errors.New("the server's certificate is always checked; replace skip_verify with ca_file=PATH")
	}
	u.RawQuery = query.Encode()

	// Sentinel and Cluster name their nodes by address, so each must prove the URL's host.
	config := &tls.Config{ServerName: u.Hostname()}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("read ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file %s holds no PEM certificate", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("read cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
