/* Lua on an unshared heap. */
#include "../../csrc/test/test.h"

#include <lauxlib.h>
#include <lualib.h>

static void *allocate_for_lua(void *heap, void *array, size_t old_size, size_t size) {
    (void)old_size;
    if (size == 0) {
        dima_heap_release(heap, array);
        return NULL;
    }
    return array == NULL ? dima_heap_allocate_uninit(heap, size) : dima_heap_reallocate(heap, array, size);
}

static dima_heap_t *heap;

static lua_State *open_lua(size_t limit_bytes) {
    heap = new_heap((dima_heap_options_t){.limit_bytes = limit_bytes, .unshared = true});
    lua_State *lua = lua_newstate(allocate_for_lua, heap);
    CHECK(lua != NULL);
    luaL_openlibs(lua);
    return lua;
}

/* Lua counts its own bytes, and must agree with the heap. */
static void close_lua(lua_State *lua) {
    CHECK_EQUAL(dima_heap_stats(heap).live_bytes, lua_gc(lua, LUA_GCCOUNT) * 1024 + lua_gc(lua, LUA_GCCOUNTB));
    lua_close(lua);
    CHECK_EQUAL(dima_heap_stats(heap).live, 0);
    finish_heap(heap);
}

static int run(lua_State *lua, const char *program) {
    lua_settop(lua, 0);
    CHECK_EQUAL(luaL_loadstring(lua, program), LUA_OK);
    return lua_pcall(lua, 0, 1, 0);
}

static void check_working(lua_State *lua) {
    CHECK_EQUAL(run(lua, "local words = {}\n"
                         "for i = 1, 10000 do words[i] = ('%05d'):format(i * 7919 % 10000) end\n"
                         "table.sort(words)\n"
                         "return table.concat(words):sub(-10)"),
                LUA_OK);
    CHECK(strcmp(lua_tostring(lua, -1), "0999809999") == 0);
}

TEST(lua_runs_and_frees_everything) {
    lua_State *lua = open_lua(0);
    CHECK(dima_heap_stats(heap).held_bytes < 48 * KIB);
    check_working(lua);
    close_lua(lua);
}

TEST(lua_recovers_from_the_limit) {
    const char *const hogs[] = {
        "local list = {} while true do list[#list + 1] = #list end",
        "local node while true do node = {node, 'link'} end",
        "local text = 'x' while true do text = text .. text end",
    };
    lua_State *lua = open_lua(4 * MIB);
    for (size_t at = 0; at < LENGTH(hogs); at++) {
        CHECK_EQUAL(run(lua, hogs[at]), LUA_ERRMEM);
        CHECK(strcmp(lua_tostring(lua, -1), "not enough memory") == 0 && dima_heap_stats(heap).held_bytes <= 4 * MIB);
        check_working(lua);
    }
    close_lua(lua);
}
