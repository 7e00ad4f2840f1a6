# Builds one program for each contestant, so that no two allocators share a process:
#   $(OUT)/c-pool-SIZE-CONTESTANT, $(OUT)/c-heap-CONTESTANT and $(OUT)/c-stack-CONTESTANT
ROOT := ../..
OUT := $(ROOT)/build/bench
FLAGS := -std=c11 -O2 -pthread -fno-plt
PROGRAM_FLAGS := $(FLAGS) -D_GNU_SOURCE -I$(ROOT)/csrc -Wall -Wextra -Wpedantic -Wshadow -Wconversion
LIBRARY := $(ROOT)/csrc/sources.h $(wildcard $(ROOT)/csrc/*.[ch] $(ROOT)/csrc/dima-c/*.h)
COMMON := harness.c harness.h Makefile $(OUT)/dima.o $(OUT)/libdima.so

# Peers are linked statically where Debian ships an archive.
with_dima := $(OUT)/dima.o
with_macros := -DWITH_MACROS $(OUT)/dima.o
with_so := -L$(OUT) -ldima -Wl,-rpath,'$$ORIGIN'
with_shared := -DWITH_SHARED $(OUT)/dima.o
with_glibc := -DWITH_GLIBC
with_mimalloc := -DWITH_MIMALLOC -lmimalloc
with_mimalloc3 = -DWITH_MIMALLOC $(shell pkg-config --cflags --libs mimalloc) -Wl,-rpath,$(shell pkg-config --variable=libdir mimalloc)
with_jemalloc := -DWITH_JEMALLOC -l:libjemalloc_pic.a -lstdc++ -lm
with_tcmalloc := -DWITH_TCMALLOC -l:libtcmalloc_minimal.a -lstdc++ -lm
# gcc would merge two of its stores into one that the next load must wait for.
with_obstack := -DWITH_OBSTACK -fno-tree-vectorize
with_apr = -DWITH_APR $(shell pkg-config --cflags --libs apr-1)

$(OUT)/c-pool-%: pool.c pool_contestant.h $(COMMON)
	$(CC) $(PROGRAM_FLAGS) -DVALUE_SIZE=$(firstword $(subst -, ,$*)) -o $@ pool.c harness.c $(with_$(lastword $(subst -, ,$*)))

$(OUT)/c-heap-%: heap.c heap_contestant.h $(COMMON)
	$(CC) $(PROGRAM_FLAGS) -o $@ heap.c harness.c $(with_$*) $(shell pkg-config --cflags --libs lua5.4 libcjson)

$(OUT)/c-stack-%: stack.c stack_contestant.h $(COMMON)
	$(CC) $(PROGRAM_FLAGS) -o $@ stack.c harness.c $(with_$*)

$(OUT)/dima.o: $(LIBRARY) | $(OUT)
	$(CC) $(FLAGS) -c -o $@ -x c $<

$(OUT)/libdima.so: $(LIBRARY) | $(OUT)
	$(CC) $(FLAGS) -shared -fPIC -fno-semantic-interposition -Wl,-Bsymbolic -o $@ -x c $<

$(OUT):
	mkdir -p $@
