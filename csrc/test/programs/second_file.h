#ifndef DIMA_TEST_SECOND_FILE_H
#define DIMA_TEST_SECOND_FILE_H

/* `factor` is a value of the first file's head. */
long second_file_scale(const long *factor);

#endif
