# The page's script is served as it is written. Node is needed only to lint it.

.PHONY: lint-ui

web/ui/node_modules: web/ui/package-lock.json | node24
	cd web/ui && npm ci && touch node_modules

lint: lint-ui

lint-ui: web/ui/node_modules node24
	cd web/ui && npm run lint
