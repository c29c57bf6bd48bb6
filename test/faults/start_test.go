package faults_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/queue"
	"sluice/queue/embedded"
	"sluice/test/redistest"
	"sluice/test/rig"
)

func wantRefusal(t *testing.T, result rig.Result, reason string) {
	t.Helper()
	if result.Code == 0 || !strings.Contains(result.Stderr, reason) || strings.Contains(result.Stderr, "goroutine ") {
		t.Errorf("the gateway ended with %+v, want a refusal that says %q", result, reason)
	}
}

func wantRedisRefused(t *testing.T, server *redistest.Server, fix string, settings ...string) {
	t.Helper()
	wantRefusal(t, rig.Run(t, append(settings, "API_PORT=0", "REDIS_URL="+server.URL)), fix)
	keys := server.Do("dbsize").Val()
	if keys != int64(0) {
		t.Errorf("the refused gateway left %v keys", keys)
	}
}

func TestARedisWithoutAnAppendOnlyFileIsRefusedUnlessTheRiskIsAccepted(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendonly", "no")
	wantRedisRefused(t, server, "appendonly yes")
	rig.Start(t, redisAt(server.URL), "REDIS_ALLOW_LOSS=true").Publish("orders", rig.JSON{"data": 1})
}

func TestARedisThatEvictsMessagesIsAlwaysRefused(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory-policy", "allkeys-lru")
	wantRedisRefused(t, server, "maxmemory-policy noeviction")
	wantRedisRefused(t, server, "maxmemory-policy noeviction", "REDIS_ALLOW_LOSS=true")
}

func TestRedisMinReplicasOverridesWhatIsFoundAtTheStart(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	result := rig.Run(t, []string{"API_PORT=0", "REDIS_URL=" + master.URL, "REDIS_MIN_REPLICAS=1"})
	wantRefusal(t, result, "0 of the 1 that REDIS_MIN_REPLICAS")

	replica := master.StartReplica()
	careful := rig.Start(t, redisAt(master.URL))
	careless := careful.Peer("REDIS_MIN_REPLICAS=0")
	replica.Kill()
	careless.Publish("orders", rig.JSON{"data": 1})
	reply := careful.Do(http.MethodPost, "/queues/orders/messages", rig.JSON{"data": 2})
	if reply.Status != http.StatusServiceUnavailable {
		t.Errorf("without its replica, a publish got %s", reply)
	}
	careful.AwaitLog("REDIS_MIN_REPLICAS")
}

// documentedRule gives the manual's ACL command, with what it says to add on a Cluster.
func documentedRule(t *testing.T, clustered bool) (command []any) {
	manual, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "redis.md"))
	must(t, err)
	parts := regexp.MustCompile("(ACL SETUSER .*)\n```\n\nOn a Cluster, add `(.*)`").FindStringSubmatch(string(manual))
	if parts == nil {
		t.Fatal("the manual has no ACL rule")
	}
	rule := parts[1]
	if clustered {
		rule += " " + parts[2]
	}
	for word := range strings.FieldsSeq(rule) {
		command = append(command, word)
	}
	return command
}

func TestTheDocumentedACLRuleIsEnough(t *testing.T) {
	t.Parallel()
	for scheme, start := range map[string]func(*testing.T) []*redistest.Server{
		"redis": func(t *testing.T) []*redistest.Server {
			master := redistest.Start(t, "--acl-pubsub-default", "allchannels") // the default of Redis 6.2
			return []*redistest.Server{master, master.StartReplica()}
		},
		"redis+cluster": func(t *testing.T) []*redistest.Server { return redistest.StartCluster(t, 0).Masters() },
	} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			servers := start(t)
			for _, server := range servers {
				server.Do(documentedRule(t, scheme != "redis")...)
			}
			as := func(password string) []string {
				url := scheme + "://sluice:" + password + "@" + servers[0].Addr
				return []string{"API_TOKEN=", fmt.Sprint("API_PORT=", rig.FreePort(t)), "REDIS_URL=" + url}
			}
			useEveryCommand(t, rig.Start(t, rig.Embedded, as("PASSWORD")...))
			for _, server := range servers {
				denials, _ := server.Do("acl", "log").Slice()
				if len(denials) > 0 {
					t.Errorf("Redis denied something: %v", denials)
				}
				server.Do("acl", "setuser", "sluice", "resetchannels")
			}
			wantRefusal(t, rig.Run(t, as("PASSWORD")), "&sluice:wake")
			wantRefusal(t, rig.Run(t, as("mistyped")), "check the user and password")
		})
	}
}

func useEveryCommand(t *testing.T, gateway *rig.Gateway) {
	gateway.Token = strings.TrimSpace(gateway.Run("token").Stdout)
	gateway.Put("/queues/orders/targets/shop", rig.JSON{"url": rig.NewReceiver(t, rig.Accept).URL})
	gateway.Put("/queues/orders/schedules/yearly", rig.JSON{"cron": "0 0 1 1 *", "data": 1})
	gateway.Publish("orders", rig.JSON{"key": "a", "data": 1})
	gateway.AwaitDrained("orders")
	gateway.Get("/queues/orders/messages?state=done")
	export := gateway.Run("export")
	if export.Code != 0 {
		t.Errorf("export: %+v", export)
	}
	gateway.AwaitReady()
	gateway.Delete("/queues/orders")
}

func TestAFileThatCannotBeUsedIsRefusedAndLeftAsItIs(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	gateway.PublishMany("orders", 1000, func(i int) rig.JSON { return rig.JSON{"data": dataOf(i)} })
	gateway.Stop()
	path := filepath.Join(gateway.DataDir, embedded.FileName)
	sound, err := os.ReadFile(path)
	must(t, err)

	store, err := embedded.Open(gateway.DataDir)
	must(t, err)
	broker, err := queue.Open(t.Context(), store, queue.Config{})
	must(t, err)
	_, err = broker.Catalog.Collection("about").Set(t.Context(), "format", "999")
	must(t, err)
	must(t, store.Close())
	newer, err := os.ReadFile(path)
	must(t, err)

	page := os.Getpagesize()
	overwritten := append(bytes.Clone(sound[:2*page]), bytes.Repeat([]byte{0xA5}, len(sound)-2*page)...)
	for name, c := range map[string]struct {
		content []byte
		reason  string
	}{
		"it is not a store":         {bytes.Repeat([]byte("not a store\n"), 10_000), "is damaged"},
		"it is cut short":           {sound[:6*page], "is damaged"},
		"its pages are overwritten": {overwritten, "is damaged"},
		"its format is newer":       {newer, "upgrade the gateway"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), embedded.FileName)
			must(t, os.WriteFile(path, c.content, 0o600))
			wantRefusal(t, rig.Run(t, []string{"API_PORT=0", "DATA_DIR=" + filepath.Dir(path)}), c.reason)
			after, err := os.ReadFile(path)
			if err != nil || !bytes.Equal(after, c.content) {
				t.Errorf("the file was changed (%v)", err)
			}
		})
	}
}
