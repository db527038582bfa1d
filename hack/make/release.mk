VERSION ?= dev
# Where `make image` pushes, such as registry.example/team. Without one it writes OCI layouts to dist/.
REGISTRY ?=
ARCHES ?= amd64 arm64

RELEASE_FLAGS = -trimpath -buildvcs=false \
	-ldflags '-s -w -buildid= -X sluice.dev/sluice/internal/version.release=$(VERSION)'
RELEASE = $(GO) run ./hack/release -version '$(VERSION)'
RELEASE_DIRS = $(ARCHES:%=out/linux_%)

# Images and archives hold the same binaries, so each is compiled once.
.PHONY: $(RELEASE_DIRS)
$(RELEASE_DIRS): out/linux_%:
	CGO_ENABLED=0 GOOS=linux GOARCH=$* $(GO) build $(RELEASE_FLAGS) -o $@/ ./cmd/...

.PHONY: image
image: $(RELEASE_DIRS) ## Build both images without Docker, into dist/ or pushed to REGISTRY
	$(RELEASE) -registry '$(REGISTRY)' image $^

.PHONY: dist
dist: $(RELEASE_DIRS) ## Build the archives and their checksums into dist/
	$(RELEASE) dist $^
