# The import tests send with the real rsmq package, and the handlers in docs/functions.md run under Node.
# The package in this folder also lints those scripts.

.PHONY: lint-test-scripts

test/node_modules: test/package-lock.json | node24
	cd test && npm ci && touch node_modules

setup:: test/node_modules node24

lint: lint-test-scripts

lint-test-scripts: test/node_modules node24
	cd test && npm run lint
