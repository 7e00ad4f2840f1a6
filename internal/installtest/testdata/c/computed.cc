// A default that C++ computes at start-up.
#include <dima-c/dima.h>

struct Enemy {
    int hp;
#ifdef WITH_DESTRUCTOR
    ~Enemy() {
    }
#endif
};

static volatile int level = 1;

static int starting_hp() noexcept {
    return 100 + level;
}

DIMA_DEFINE(Enemy, .hp = starting_hp())

int main() {
    ALLOC(Enemy, enemy);
    printf("hp %d\n", enemy->hp);
}
