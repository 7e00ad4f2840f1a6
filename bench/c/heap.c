/* The workloads for byte arrays, and for real programs that allocate through hooks. */
#include "heap_contestant.h"

#include <cjson/cJSON.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

#define PASS_OPERATIONS 20000
#define GROWTH_STEP 4096

static dima_heap_t *source;
static char **arrays;
static uint64_t random_state;

INLINE char *make_array(size_t size) {
    char *array = source_allocate(source, size);
    array[0] = 1;
    escape(array);
    return array;
}

/* LIVE is the size. */
static size_t array_pass(size_t thread) {
    (void)thread;
    for (size_t i = 0; i < PASS_OPERATIONS; i++) {
        source_free(source, make_array(job.live));
    }
    return PASS_OPERATIONS;
}

static void run_array(void) {
    time_passes(array_pass);
}

/* From 8 bytes to 2 KiB, as many in each doubling. */
INLINE size_t mixed_size(uint64_t *state) {
    size_t least = (size_t)8 << random_below(state, 8);
    return least + random_below(state, least);
}

static size_t mixed_pass(size_t thread) {
    (void)thread;
    uint64_t state = random_state;
    for (size_t i = 0; i < PASS_OPERATIONS; i++) {
        size_t index = random_below(&state, job.live);
        source_free(source, arrays[index]);
        arrays[index] = make_array(mixed_size(&state));
    }
    random_state = state;
    return PASS_OPERATIONS;
}

static void run_mixed(void) {
    arrays = scratch(job.live * sizeof(*arrays));
    for (size_t i = 0; i < job.live; i++) {
        arrays[i] = make_array(mixed_size(&random_state));
    }
    time_passes(mixed_pass);
}

/* One operation grows a buffer by a step, on its way to LIVE bytes, and fills that step. */
static size_t grow_pass(size_t thread) {
    (void)thread;
    char *buffer = NULL;
    size_t steps = 0;
    for (; steps * GROWTH_STEP < job.live; steps++) {
        buffer = source_reallocate(source, buffer, (steps + 1) * GROWTH_STEP);
        if (buffer == NULL) {
            abort();
        }
        volatile size_t step = GROWTH_STEP; /* hidden, or gcc would use a slow string instruction */
        escape(memset(buffer + steps * GROWTH_STEP, 1, step));
    }
    source_free(source, buffer);
    return steps;
}

static void run_grow(void) {
    time_passes(grow_pass);
}

static void *lua_hook(void *own_source, void *array, size_t old_size, size_t size) {
    (void)old_size;
    if (size == 0) {
        source_free(own_source, array);
        return NULL;
    }
    return array == NULL ? source_allocate(own_source, size) : source_reallocate(own_source, array, size);
}

static lua_State *open_lua(dima_heap_t *own_source) {
    lua_State *state = lua_newstate(lua_hook, own_source);
    require(state != NULL, "cannot create a Lua state");
    luaL_openlibs(state);
    return state;
}

/* Tables, closures and strings, which the collector frees as it goes. */
static const char lua_program[] =
    "local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end\n"
    "function work(n)\n"
    "  local records, words = {}, {}\n"
    "  for i = 1, n do\n"
    "    records[i] = {id = i, name = 'item' .. i, children = tree(2), get = function() return i end}\n"
    "    words[#words + 1] = records[i].name:upper()\n"
    "  end\n"
    "  return #table.concat(words, ' ')\n"
    "end\n";

static lua_State *lua;

/* One operation is one record. */
static size_t lua_pass(size_t thread) {
    (void)thread;
    (void)lua_getglobal(lua, "work");
    lua_pushinteger(lua, (lua_Integer)job.live);
    require(lua_pcall(lua, 1, 1, 0) == LUA_OK && lua_tointeger(lua, -1) > (lua_Integer)job.live, "the program failed");
    lua_pop(lua, 1);
    return job.live;
}

static void run_lua(void) {
    lua = open_lua(source);
    require(luaL_dostring(lua, lua_program) == LUA_OK, "the program does not load");
    time_passes(lua_pass);
}

/* LIVE states, each with its standard libraries and a source of its own. */
static void run_lua_states(void) {
    (void)open_lua(source);
    double before = resident_bytes();
    for (size_t i = 0; i < job.live; i++) {
        (void)open_lua(source_open());
    }
    report((resident_bytes() - before) / (double)job.live, "resident-B/state");
}

static void *json_allocate(size_t size) {
    return source_allocate(source, size);
}

static void json_free(void *array) {
    source_free(source, array);
}

static char *document;

/* One operation parses and deletes one record. */
static size_t json_pass(size_t thread) {
    (void)thread;
    cJSON *parsed = cJSON_Parse(document);
    require(parsed != NULL, "the document does not parse");
    cJSON_Delete(parsed);
    return job.live;
}

static void run_cjson(void) {
    enum { MOST_RECORD_BYTES = 256 };
    char *end = document = scratch((job.live + 1) * MOST_RECORD_BYTES);
    for (size_t i = 0; i < job.live; i++) {
        end += snprintf(end, MOST_RECORD_BYTES,
                        "%c{\"id\":%zu,\"name\":\"item %zu\",\"active\":true,\"tags\":[\"red\",\"large\",\"new\"],"
                        "\"owner\":{\"email\":\"user%zu@example.com\",\"note\":null}}",
                        i == 0 ? '[' : ',', i, i, i);
    }
    *end = ']';
    cJSON_InitHooks(&(cJSON_Hooks){json_allocate, json_free});
    time_passes(json_pass);
}

int main(int argc, char **argv) {
    static const workload_t workloads[] = {
        {"array", run_array}, {"mixed", run_mixed},           {"grow", run_grow},
        {"lua", run_lua},     {"lua-states", run_lua_states}, {"cjson", run_cjson},
    };
    source = source_open();
    return run_workload(argc, argv, workloads, sizeof(workloads) / sizeof(workloads[0]));
}
