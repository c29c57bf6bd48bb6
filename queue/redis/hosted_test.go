package redis_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"sluice/queue"
	"sluice/queue/redis"
	"sluice/test/redistest"
	"sluice/test/storetest"
)

func TestManyQueuesWorkOnShardsWithOrWithoutAHashTag(t *testing.T) {
	t.Parallel()
	urls := map[string]string{"one endpoint": redistest.StartSharded(t), "Cluster": redistest.StartCluster(t, 0).URL}
	for kind, url := range urls {
		for _, prefix := range []string{"sluice", "{sluice}"} {
			t.Run(kind+" "+prefix, func(t *testing.T) {
				store := storetest.RedisWith(t, redis.Config{URL: url})
				store.Prefix = prefix
				g := gateway{store.Broker(t, queue.Config{}), t}
				var publishers sync.WaitGroup
				for i := range 40 {
					publishers.Go(func() {
						if err := g.publish(fmt.Sprint("jobs-", i), "a"); err != nil {
							t.Error(err)
						}
					})
				}
				publishers.Wait()
				for i := range 40 {
					g.wantReady(fmt.Sprint("jobs-", i), 1)
				}
			})
		}
	}
}

func TestAServerThatForbidsWaitIsRefusedWithTheSettingThatWorks(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"it lacks the command": {"--rename-command", "wait", ""},
		"an ACL forbids it":    {"--user", "default", "on", "nopass", "~*", "&*", "+@all", "-wait"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			master := redistest.Start(t, args...)
			master.AttachReplica()
			wantRefused(t, master.URL, "REDIS_MIN_REPLICAS=0")
			store := storetest.RedisWith(t, redis.Config{URL: master.URL, MinReplicas: new(0)})
			gateway{store.Broker(t, queue.Config{}), t}.awaitPublish("jobs", "a")
		})
	}
}

func TestNoPartOfAPasswordIsInAnError(t *testing.T) {
	t.Parallel()
	// This server quotes the arguments of a command that it does not know.
	noAuth := redistest.Start(t, "--rename-command", "auth", "", "--rename-command", "hello", "").Addr
	host := redistest.Start(t, "--requirepass", "another").Addr
	_, port, _ := strings.Cut(host, ":")

	for _, scheme := range []string{"redis", "rediss", "redis+cluster", "redis+sentinel"} {
		for _, rest := range []string{
			":/hunter@" + host + "/0",
			":?hunter@" + host,
			":?hunter=2@" + host,
			":" + port + "#hunter@" + host,
			":" + port + "/hunter@" + host,
			":a@" + host + "/hunter@" + host,
			":hunter%zz@" + host,
			":hunter two@" + host,
			host + "/hunter",
			host + "?master_name=main&password=a&hunter",
			host + "?master_name=main&password=a&db=hunter",
			host + "?master_name=main&password=a#hunter",
		} {
			wantRefused(t, scheme+"://"+rest, "percent-encode")
		}
	}
	wantRefused(t, "redis+cluster:hunter@"+host, "must start with redis://")
	wantRefused(t, "redis://:hunter@"+host, "sign in")
	wantRefused(t, "redis://:hunter@2@"+host, "sign in")
	wantRefused(t, "redis://:hunter@"+noAuth, "unknown command")
	wantRefused(t, "redis+cluster://:hunter@"+noAuth, "unknown command")
	wantRefused(t, "redis+sentinel://:hunter@"+noAuth+"?master_name=main&password=a@b", "reach Redis")
}
