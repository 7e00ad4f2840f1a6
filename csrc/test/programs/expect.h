/* For programs that link nothing. */
#ifndef DIMA_TEST_EXPECT_H
#define DIMA_TEST_EXPECT_H

/* It leans on dima-c/dima.h for <stdio.h> and <stdlib.h>, as the original's users may. */
#define EXPECT(condition) \
    ((condition) ? (void)0 : ((void)fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

#endif
