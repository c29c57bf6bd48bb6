# `make chaos` is the long round of the fault suite; docs/faults.md describes it.

CHAOS_SEED := 1
CHAOS_MESSAGES := 1000000
CHAOS_FAULTS := 100
CHAOS_SLACK := 0s
# A failover takes seconds, so Sentinel and Cluster get a tenth of each.
CHAOS_SHARE = $(if $(filter sentinel cluster,$*),10,1)
CHAOS := $(addprefix chaos-,redis embedded sentinel cluster)

.PHONY: chaos $(CHAOS) chaos-limits test-stores install-valkey

chaos: $(CHAOS) chaos-limits

$(CHAOS): chaos-%:
	@$(REQUIRE) redis-server redis-server redis
	cd test/faults && go test -v -timeout 1h -run '^TestThePromisesHoldThroughFaults$$/^$*$$' \
		-seed $(CHAOS_SEED) -slack $(CHAOS_SLACK) -burst 1500 \
		-messages $$(($(CHAOS_MESSAGES) / $(CHAOS_SHARE))) -faults $$(($(CHAOS_FAULTS) / $(CHAOS_SHARE)))

chaos-limits:
	@$(REQUIRE) redis-server redis-server redis
	cd test/faults && go test -v -timeout 1h -run '^TestASharedLimitHoldsThroughKills$$' -window 1m
	cd test/e2e && go test -v -timeout 1h -run 'Behind.*Backlog$$' -backlog 1000000

test: test-stores

# The Go code has been run with the race detector already; here only the server differs.
test-stores: setup install-valkey
	TEST_REDIS_CLUSTER=1 go test -parallel 8 $(GO_TEST_FLAGS) -skip '//embedded' ./queue
	PATH='$(CACHE)/valkey/bin':"$$PATH" TEST_REDIS_URL= go test -parallel 8 $(GO_TEST_FLAGS) -skip '//embedded' ./queue ./queue/redis

install-valkey:
	@test/faults/valkey.sh '$(CACHE)/valkey'
