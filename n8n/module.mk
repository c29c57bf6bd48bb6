.PHONY: build-n8n pack-n8n test-nodes lint-nodes

n8n/node_modules: n8n/package-lock.json | node24
	cd n8n && npm ci && touch node_modules

build-n8n: n8n/node_modules node24
	cd n8n && npm run build

pack-n8n: build-n8n
	mkdir -p dist && rm -f dist/n8n-nodes-sluice-*.tgz
	cd n8n && npm pack --pack-destination ../dist

test: test-nodes

test-nodes: setup build-n8n
	cd n8n && npm test

lint: lint-nodes

lint-nodes: build-n8n
	cd n8n && npm run lint
