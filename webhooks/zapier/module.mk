ZAPIER := webhooks/zapier

.PHONY: test-zapier lint-zapier

$(ZAPIER)/node_modules: $(ZAPIER)/package-lock.json | node24
	cd $(ZAPIER) && npm ci && touch node_modules

test: test-zapier

# The tests drive the compiled app against bin/gateway.
test-zapier: setup $(ZAPIER)/node_modules node24 build
	cd $(ZAPIER) && npm run build && npm test

lint: lint-zapier

lint-zapier: $(ZAPIER)/node_modules node24
	cd $(ZAPIER) && npm run lint
