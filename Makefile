VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
LINT_VERSION = 2.12.2
LINT_DIR = $(CURDIR)/.bin/golangci-lint-$(LINT_VERSION)
STRIPE_MOCK_VERSION = 0.203.0
STRIPE_MOCK_DIR = $(CURDIR)/.bin/stripe-mock-$(STRIPE_MOCK_VERSION)/bin
AXE_VERSION = 4.14.1

.PHONY: build demo test test-external accessibility generate lint linter stripe-mock dist chaos bench postgres

build:
	$(BUILD) -o tallyhook ./cmd/server

demo: postgres
	go run ./cmd/server demo $(ARGS)

test: postgres
	go test $(ARGS) ./...

# Needs Chromium, LibreOffice, pdftotext, hledger and Node.
test-external: postgres stripe-mock
	@files=$$(grep -rlE --include='*_test.go' '^//go:build (.* )?external' .); \
	tests=$$(sed -nE 's/^func (Test[A-Za-z0-9_]+).*/\1/p' $$files | paste -sd '|' -); \
	PATH="$(STRIPE_MOCK_DIR):$$PATH" go test -tags external -run "^($$tests)$$" $(ARGS) $$(echo "$$files" | sed 's|/[^/]*$$||' | sort -u)

# Needs Chromium and npm.
accessibility: postgres
	npm install --silent --no-save --prefix .bin axe-core@$(AXE_VERSION)
	TALLYHOOK_AXE="$(CURDIR)/.bin/node_modules/axe-core/axe.min.js" go test -tags external -count 1 -timeout 20m -run Tour $(ARGS) ./internal/demo

# Unlike go tool, go run shares its build cache with the other targets under any GOFLAGS.
generate:
	go run github.com/a-h/templ/cmd/templ generate

lint: linter
	"$(LINT_DIR)/bin/golangci-lint" run --allow-serial-runners ./...

chaos: postgres
	go run ./cmd/chaos $(ARGS)

bench: postgres
	go run ./cmd/bench $(ARGS)

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=tallyhook_$(VERSION)_$${os}_$$arch; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/tallyhook ./cmd/server; \
		cp -R LICENSE README.md docs dist/$$name/; \
		cp internal/export/fonts/OFL.txt dist/$$name/LICENSE-FONT; \
		mkdir dist/$$name/deploy; cp deploy/tallyhook.service dist/$$name/deploy/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz > SHA256SUMS

postgres:
	@scripts/install-postgres

# conda-forge has it built, which saves minutes.
linter:
	@test -x "$(LINT_DIR)/bin/golangci-lint" || \
		micromamba create -q -y --no-deps -p "$(LINT_DIR)" -c conda-forge golangci-lint=$(LINT_VERSION) 2>/dev/null || \
		GOBIN="$(LINT_DIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

stripe-mock:
	@test -x "$(STRIPE_MOCK_DIR)/stripe-mock" || GOBIN="$(STRIPE_MOCK_DIR)" go install github.com/stripe/stripe-mock@v$(STRIPE_MOCK_VERSION)
