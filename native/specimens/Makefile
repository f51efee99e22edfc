# Specimens: libraries that are broken on purpose, to test the harness. None of them is TensorFlow.
BUILD ?= build
WARN := -Wall -Wextra -Werror
# No optimiser: it would delete or rewrite the very faults that these files exist to make.
SHARED := $(WARN) -O0 -g -fPIC -shared -pthread -fstack-protector-all

ifeq ($(shell uname),Darwin)
UNRESOLVED := -Wl,-undefined,dynamic_lookup
JAVA_HOME ?= $(shell /usr/libexec/java_home)
else
JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
endif

LIBRARIES := faults cxx graph graph-fixed needs-library needs-symbol big-tls references
.PHONY: all jvm
all: $(LIBRARIES:%=$(BUILD)/lib%.so) $(BUILD)/program $(BUILD)/addon.node $(BUILD)/old.node
jvm: $(BUILD)/libjni.so $(BUILD)/Specimen.class $(BUILD)/codec-1.0.jar

$(BUILD)/libfaults.so: faults.c faults.h | $(BUILD)
	$(CC) $(SHARED) $< -o $@
$(BUILD)/libcxx.so: cxx.cpp | $(BUILD)
	$(CXX) $(SHARED) $< -o $@
$(BUILD)/libgraph.so: graph.c graph.h | $(BUILD)
	$(CC) $(SHARED) -DFIXED=0 $< -o $@
$(BUILD)/libgraph-fixed.so: graph.c graph.h | $(BUILD)
	$(CC) $(SHARED) -DFIXED=1 $< -o $@
$(BUILD)/libneeds-symbol.so: loading.c | $(BUILD)
	$(CC) $(SHARED) -DNEEDS_ABSENT $< -o $@ $(UNRESOLVED)
$(BUILD)/libneeds-library.so: loading.c | $(BUILD)
	$(CC) $(SHARED) -DIS_ABSENT $< -o $(BUILD)/libabsent.so
	$(CC) $(SHARED) -DNEEDS_ABSENT $< -o $@ -L$(BUILD) -labsent
	rm $(BUILD)/libabsent.so
$(BUILD)/libbig-tls.so: loading.c | $(BUILD)
	$(CC) $(SHARED) -DBIG_TLS $< -o $@
$(BUILD)/libreferences.so: references.c | $(BUILD)
	$(CC) $(SHARED) $< -o $@ $(UNRESOLVED)
$(BUILD)/program: program.c | $(BUILD)
	$(CC) $(WARN) -O0 -g $< -o $@ -ldl
$(BUILD)/libjni.so: jni.c | $(BUILD)
	$(CC) $(SHARED) $(addprefix -I$(JAVA_HOME)/include/,. linux darwin) $< -o $@ -ldl
$(BUILD)/Specimen.class: Specimen.java | $(BUILD)
	javac -d $(BUILD) $<
$(BUILD)/libcodec.so: codec_jni.c | $(BUILD)
	$(CC) $(SHARED) $(addprefix -I$(JAVA_HOME)/include/,. linux darwin) $< -o $@
$(BUILD)/codec-1.0.jar: Codec.java $(BUILD)/libcodec.so
	javac -d $(BUILD) $<
	jar cf $@ -C $(BUILD) specimen -C $(BUILD) libcodec.so
$(BUILD)/addon.node: addon.c | $(BUILD)
	$(CC) $(SHARED) $< -o $@ $(UNRESOLVED)
$(BUILD)/old.node: old_addon.c | $(BUILD)
	$(CC) $(SHARED) $< -o $@ $(UNRESOLVED)
$(BUILD):
	mkdir -p $@
