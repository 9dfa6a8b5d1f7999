# `make gpu-programs` builds what the GPU tests and the benchmark run. It needs nvcc but no GPU,
# and $(BUILD)/gpu works when copied to a machine that has one.

NVCC ?= nvcc
GPU_ARCH ?= sm_$(or $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
	sed -n '1s/^\([0-9]*\)\.\([0-9]\)$$/\1\2/p'),90)
GPU_JOBS ?= 10
PYTEST ?= python3 -m pytest

GPU = $(BUILD)/gpu
GPU_OBJECTS = $(BUILD)/obj/gpu
GPU_SOURCES = tests/gpu/sources
GPU_HEADERS = $(wildcard $(GPU_SOURCES)/*.h $(GPU_SOURCES)/*.cuh)
CUDA_ROOT = $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)

GPU_VIRTUAL = $(GPU_ARCH:sm_%=compute_%)
GPU_SASS = -gencode arch=$(GPU_VIRTUAL),code=$(GPU_ARCH)

# A static runtime adds a megabyte to each program, so only the tests about it have one.
CUDART_shared = -cudart shared -Xlinker -rpath,'$$ORIGIN'
CUDART_static = -cudart static
GPU_RUNTIME = $(GPU)/libcudart.stamp

$(GPU_RUNTIME):
	@mkdir -p $(@D)
	cp -L $(CUDA_ROOT)/lib64/libcudart.so.[0-9][0-9] $(@D)
	touch $@

# Programs with one build.

GPU_PLAIN = $(addprefix $(GPU)/,arguments blame explained hello grid formats printing \
	disasters children late_faults overlap stalls \
	backlogs flush_points format_cases host_functions mixes outcomes post_mortem pressure values \
	workloads buffers stack_depth swallowed fault_sites)
GPU_FLAGS_arguments = -lcuda
GPU_FLAGS_blame = -lineinfo -g -O2 -ldl
GPU_FLAGS_fault_sites = -lineinfo
GPU_FLAGS_explained = -lineinfo -g -O2 -ldl
GPU_FLAGS_hello = -lineinfo
GPU_FLAGS_disasters = -lineinfo
GPU_FLAGS_post_mortem = -lineinfo
GPU_FLAGS_children = -rdc=true
GPU_FLAGS_flush_points = -lcuda
GPU_FLAGS_host_functions = -lcuda -ldl
GPU_FLAGS_late_faults = -lcuda
GPU_FLAGS_stalls = -lcuda
GPU_FLAGS_pressure = -I$(GPU_SOURCES)
GPU_FLAGS_buffers = -I$(GPU_SOURCES)
GPU_FLAGS_workloads = -I$(GPU_SOURCES)
vpath %.cu examples $(GPU_SOURCES) scripts/workloads

$(GPU_PLAIN): $(GPU)/%: %.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	$(NVCC) $(GPU_SASS) $(CUDART_shared) -o $@ $< $(GPU_FLAGS_$*)

$(GPU)/stack_depth-fixed: stack_depth.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	$(NVCC) $(GPU_SASS) $(CUDART_shared) -DFIXED_STACKS -o $@ $<

$(GPU)/stack_depth: | $(GPU)/stack_depth-fixed

$(GPU)/pressure $(GPU)/workloads $(GPU)/buffers: scripts/workloads/serve.h

$(GPU)/driver $(GPU)/exits: $(GPU)/%: $(GPU_SOURCES)/%.cpp $(GPU_HEADERS) | $(GPU_RUNTIME)
	$(CXX) -O1 -Wall -pthread -I$(CUDA_ROOT)/include -o $@ $< -L$(CUDA_ROOT)/lib64/stubs -lcuda

$(GPU)/check_flood: $(GPU_SOURCES)/check_flood.c | $(GPU_RUNTIME)
	$(CC) -O2 $(WARNINGS) -o $@ $<

$(GPU)/no_peeking.so: $(GPU_SOURCES)/no_peeking.c | $(GPU_RUNTIME)
	$(CC) -shared -fPIC $(WARNINGS) -o $@ $<

$(GPU)/reach: reach.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	$(NVCC) $(GPU_SASS) $(CUDART_shared) -o $@ $<

# With a runtime of its own, as Taichi's core has no other library to load the driver for it.
$(GPU)/reach.so: reach.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	$(NVCC) $(GPU_SASS) $(CUDART_static) -shared -Xcompiler -fPIC -o $@ $<

$(GPU)/quota.so: tests/reach/quota.c | $(GPU_RUNTIME)
	$(CC) -shared -fPIC -D_GNU_SOURCE -o $@ $< -ldl

$(GPU)/interpreter: tests/planted/interpreter.c tests/planted/orders.h tests/standin/standin.h \
		| $(GPU_RUNTIME)
	$(CC) -O1 $(OWN_CPPFLAGS) -DON_GPU -Itests/standin $(WARNINGS) -Wno-unused-parameter -pthread \
		-o $@ $< -L$(CUDA_ROOT)/lib64/stubs -lcuda

$(GPU)/planted.cubin: tests/planted/kernels.cu tests/planted/orders.h | $(GPU_RUNTIME)
	$(NVCC) -cubin -lineinfo -arch=$(GPU_ARCH) -o $@ $<

$(GPU)/script: tests/buffers/script.c tests/buffers/orders.h tests/standin/standin.h | $(GPU_RUNTIME)
	$(CC) -O1 -g $(OWN_CPPFLAGS) -DON_GPU -Itests/standin $(WARNINGS) -Wno-unused-parameter -pthread \
		-o $@ $< -L$(CUDA_ROOT)/lib64/stubs -lcuda

$(GPU)/buffers.cubin $(GPU)/buffers-talk.cubin: tests/buffers/kernels.cu tests/buffers/orders.h \
		| $(GPU_RUNTIME)
	$(NVCC) -cubin -arch=$(GPU_ARCH) $(if $(findstring -talk,$(@F)),-DTALKS) -o $@ $<

# Not every toolkit has the libnvvm that this needs, and the test skips without the program.
$(GPU)/launches-lto-shared: launches.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	-$(NVCC) -arch=$(GPU_ARCH) -rdc=true -dlto $(CUDART_shared) -o $@ $<

# launches-VARIANT-CUDART

GPU_VARIANT_sass = $(GPU_SASS)
GPU_VARIANT_ptx = -gencode arch=$(GPU_VIRTUAL),code=$(GPU_VIRTUAL)
GPU_VARIANT_debug = $(GPU_SASS) -G
GPU_VARIANT_rdc = $(GPU_SASS) -rdc=true
GPU_VARIANT_ptds = $(GPU_SASS) -default-stream per-thread
GPU_VARIANT_lineinfo = $(GPU_SASS) -lineinfo
GPU_VARIANT_asan = $(GPU_SASS) -Xcompiler -fsanitize=address
GPU_STATIC = $(patsubst %,$(GPU)/launches-%-static,sass ptx debug rdc ptds)
GPU_SHARED = $(GPU_STATIC:-static=-shared) $(patsubst %,$(GPU)/launches-%-shared,lineinfo asan)

$(GPU_OBJECTS)/launches-%.o: launches.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	@mkdir -p $(@D)
	$(NVCC) $(GPU_VARIANT_$*) -c -o $@ $<

$(GPU_STATIC): $(GPU)/launches-%-static: $(GPU_OBJECTS)/launches-%.o
	$(NVCC) $(GPU_VARIANT_$*) $(CUDART_static) -o $@ $<

$(GPU_SHARED): $(GPU)/launches-%-shared: $(GPU_OBJECTS)/launches-%.o
	$(NVCC) $(GPU_VARIANT_$*) $(CUDART_shared) -o $@ $<

# Images for `driver`.

GPU_FATBIN = -fatbin $(GPU_SASS) -gencode arch=compute_75,code=sm_75
GPU_IMAGE_module.cubin = -cubin -arch=$(GPU_ARCH)
GPU_IMAGE_module.ptx = -ptx -arch=$(GPU_VIRTUAL)
GPU_IMAGE_plain.fatbin = $(GPU_FATBIN) -no-compress
GPU_IMAGE_lz4.fatbin = $(GPU_FATBIN) -Xfatbin -compress-all --compress-mode=speed
GPU_IMAGE_zstd.fatbin = $(GPU_FATBIN) -Xfatbin -compress-all --compress-mode=size
GPU_IMAGE_lto.fatbin = -fatbin -rdc=true -gencode arch=$(GPU_VIRTUAL),code=$(GPU_ARCH:sm_%=lto_%)
GPU_IMAGE_foreign.cubin = -cubin -arch=$(if $(filter sm_75,$(GPU_ARCH)),sm_80,sm_75)
GPU_IMAGES = $(addprefix $(GPU)/,module.cubin module.ptx foreign.cubin \
	$(addsuffix .fatbin,plain lz4 zstd lto))

$(GPU_IMAGES): $(GPU)/%: module.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	$(NVCC) $(GPU_IMAGE_$*) -o $@ $<

$(GPU)/fences.cubin: fences.cu | $(GPU_RUNTIME)
	$(NVCC) -cubin -arch=$(GPU_ARCH) -o $@ $<

$(GPU)/few_registers.cubin: few_registers.cu | $(GPU_RUNTIME)
	$(NVCC) -cubin -arch=sm_90a -o $@ $<

# Machine code for this GPU beside older PTX, for the tests of which one runs.

GPU_CHOICES = $(addprefix $(GPU)/,choice choice-rdc choice.fatbin)
GPU_FLAGS_choice = $(CUDART_shared)
GPU_FLAGS_choice-rdc = $(CUDART_shared) -rdc=true
GPU_FLAGS_choice.fatbin = -fatbin

$(GPU_CHOICES): $(GPU)/%: choice.cu $(GPU_HEADERS) | $(GPU_RUNTIME)
	$(NVCC) $(GPU_SASS) -gencode arch=compute_75,code=compute_75 $(GPU_FLAGS_$*) -o $@ $<

# What nvcc --concat makes, which few toolkits have yet.
$(GPU)/group.fatbin: $(GPU)/module.cubin $(BUILD)/image-tool
	$(BUILD)/image-tool wrap $< group $@

# The Java example, with a runtime small enough to take along. Left out where there is no JDK.

JDK ?= $(patsubst %/bin/jlink,%,$(realpath $(shell command -v jlink)))
GPU_JAVA = $(addprefix $(GPU)/java/,Hello.class kernel.cubin libbinding.so runtime/bin/java)

$(GPU)/java/Hello.class: examples/java/Hello.java
	$(JDK)/bin/javac -d $(@D) $<

$(GPU)/java/kernel.cubin: examples/java/kernel.cu | $(GPU)/java/Hello.class
	$(NVCC) -arch=$(GPU_ARCH) -cubin -o $@ $<

$(GPU)/java/libbinding.so: examples/java/binding.c | $(GPU)/java/Hello.class
	$(NVCC) -shared -Xcompiler -fPIC -cudart none -o $@ $< -lcuda \
		-I$(JDK)/include -I$(JDK)/include/linux

$(GPU)/java/runtime/bin/java: | $(GPU)/java/Hello.class
	rm -rf $(GPU)/java/runtime
	$(JDK)/bin/jlink --add-modules java.base --strip-debug --no-header-files --no-man-pages \
		--compress=2 --output $(GPU)/java/runtime

# Built only when CUDART_11 names a libcudart.so.11.0, as in the nvidia-cuda-runtime-cu11 wheel.

$(GPU)/old_runtime: $(GPU_SOURCES)/old_runtime.cpp $(GPU_HEADERS) | $(GPU_RUNTIME)
	cp -L $(CUDART_11) $(@D)
	$(CXX) -O1 -Wall -I$(CUDA_ROOT)/include -o $@ $< $(CUDART_11) -Wl,-rpath,'$$ORIGIN'

.PHONY: gpu-programs test-gpu
gpu-programs: $(GPU_PLAIN) $(GPU_STATIC) $(GPU_SHARED) $(GPU_IMAGES) \
	$(GPU_CHOICES) $(addprefix $(GPU)/,reach reach.so quota.so) $(GPU)/group.fatbin \
	$(addprefix $(GPU)/,driver check_flood no_peeking.so launches-lto-shared) \
	$(addprefix $(GPU)/,fences.cubin few_registers.cubin) \
	$(addprefix $(GPU)/,exits interpreter planted.cubin script buffers.cubin buffers-talk.cubin) \
	$(if $(JDK),$(GPU_JAVA)) $(if $(CUDART_11),$(GPU)/old_runtime)

# With no GPU there is nothing to build, and every test skips aloud. The soak tests get a pass of
# their own: beside their dozens of processes, creating a context can outlast a test's time limit.
# So do the differential tests, some of which keep the GPU busy for seconds.
test-gpu: all
	if nvidia-smi -L >/dev/null 2>&1; then $(MAKE) gpu-programs; fi
	export CUSCRIBE_BUILD=$(BUILD); status=0; \
	$(PYTEST) tests/gpu -m 'differential and not exclusive' -n $(GPU_JOBS) || status=1; \
	$(PYTEST) tests/gpu -m 'not (differential or exclusive or soak)' -n $(GPU_JOBS) || status=1; \
	$(PYTEST) tests/gpu -m 'soak and not exclusive' -n $(GPU_JOBS) || status=1; \
	$(PYTEST) tests/gpu -m exclusive || status=1; \
	exit $$status
