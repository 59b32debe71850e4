# make package: a static binary, a deb and an rpm for each architecture, in dist/.

ARCHS ?= amd64 arm64
NFPM ?= go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.49.1

release = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'

.PHONY: package
package:
	rm -rf dist && mkdir -p dist/build
	$(release) -o dist/build/generator ./cmd/jobdrop
	dist/build/generator man | gzip -9n > dist/build/jobdrop.1.gz
	for shell in bash zsh fish; do dist/build/generator completion $$shell > dist/build/jobdrop.$$shell || exit; done
	for arch in $(ARCHS); do \
		GOOS=linux GOARCH=$$arch $(release) -o dist/jobdrop-linux-$$arch ./cmd/jobdrop || exit; \
		for format in deb rpm; do \
			ARCH=$$arch VERSION=$(VERSION) $(NFPM) package -f packaging/nfpm.yaml -p $$format -t dist || exit; \
		done; \
	done
	rm -r dist/build
	cd dist && sha256sum jobdrop* > SHA256SUMS
