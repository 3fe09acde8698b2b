E2E_DIR := $(TOOLS)/e2e
# For example E2E_FLAGS='-run TestDefaultInstall'.
E2E_FLAGS ?=

.PHONY: e2e
e2e: build node-tools ## Test the chart and the image on a real two-zone node under QEMU
	hack/node-kernel.sh $(TOOLS)/kernel
	$(MAKE) image ARCHES=amd64 DIST=$(E2E_DIR) IMAGE=localhost/resource-topology-exporter:dev IMAGE_TAR=$(E2E_DIR)/image.tar PUSH=
	GOOS=linux GOARCH=amd64 $(GO_BUILD) -o $(E2E_DIR)/device-plugin ./test/e2e/devices/plugin
	$(WITH_TOOLS) $(PRODUCT_TEST) -v -timeout 25m ./test/e2e $(E2E_FLAGS) -args -tools $(TOOLS)
